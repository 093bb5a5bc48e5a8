//! Escapes users' text for each output format.

use std::fmt::Write;

use itertools::Itertools;

/// Text for an SVG element or a quoted attribute.
pub fn xml(text: &str) -> String {
    let escaped = quick_xml::escape::partial_escape(xml_characters(text));
    // Stored figures spell the apostrophe by its number.
    escaped.replace('"', "&quot;").replace('\'', "&#39;")
}

/// `text` with the characters replaced that XML 1.0 cannot hold, even escaped.
pub fn xml_characters(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), " ")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// One line of Markdown that renders as `text`: no markup, link, mention, formula or table border.
pub fn markdown(text: &str) -> String {
    let line = one_line(text);
    let characters: Vec<char> = line.chars().collect();
    let leading_digits = characters.iter().take_while(|c| c.is_ascii_digit()).count();
    let mut escaped = String::with_capacity(line.len());
    for (index, &character) in characters.iter().enumerate() {
        let next = characters.get(index + 1);
        let before_digit = next.is_some_and(char::is_ascii_digit);
        let is_markup = match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '#' | '$' | '&' => true,
            // These start a list or underline a heading.
            '-' | '+' | '=' => index == 0 && !before_digit,
            '.' | ')' => index > 0 && index == leading_digits && next.is_none_or(|&c| c == ' '),
            // An address would become a link.
            ':' => next == Some(&'/'),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(character);
        if character == '@' {
            // A word joiner, so that a pull request's summary notifies nobody.
            escaped.push_str("&#8288;");
        }
    }
    escaped
}

/// LaTeX that typesets as `text` under pdfLaTeX (with T1 fonts), XeLaTeX and LuaLaTeX.
pub fn latex(text: &str) -> String {
    let line = one_line(text);
    let mut escaped = String::with_capacity(line.len());
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => escaped.extend(['\\', character]),
            '\\' => escaped.push_str(r"\textbackslash{}"),
            '~' => escaped.push_str(r"\textasciitilde{}"),
            '^' => escaped.push_str(r"\textasciicircum{}"),
            '<' => escaped.push_str(r"\textless{}"),
            '>' => escaped.push_str(r"\textgreater{}"),
            '|' => escaped.push_str(r"\textbar{}"),
            '`' => escaped.push_str(r"\textasciigrave{}"),
            // After a row's `\\`, these would be read as its arguments.
            '[' | ']' | '*' => escaped.extend(['{', character, '}']),
            // Doubled, these would fuse into a dash or a quotation mark.
            '-' | '\'' | ',' if characters.peek() == Some(&character) => {
                escaped.extend([character, '{', '}']);
            }
            _ if character.is_ascii() || has_t1_glyph(character) => escaped.push(character),
            _ => {
                // Writing to a string cannot fail.
                let _ = match latex_symbol(character) {
                    Some(symbol) => write!(escaped, r"\ensuremath{{{symbol}}}"),
                    // pdfLaTeX stops at a character that it does not know, so it gets the code point.
                    None => write!(
                        escaped,
                        r"\ifdefined\Umathchar {character}\else U+{:04X}\fi{{}}",
                        u32::from(character)
                    ),
                };
            }
        }
    }
    escaped
}

/// A CSV field that a spreadsheet shows as text instead of running it as a formula.
pub fn spreadsheet(text: &str) -> String {
    let starts_formula = text.starts_with(['\t', '\r'])
        || text
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    if starts_formula && !is_number {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

/// A file name made of `title`'s letters and digits, valid on every system.
pub fn slug(title: &str) -> String {
    let words = title.split(|character: char| !character.is_ascii_alphanumeric());
    let mut slug = words.filter(|word| !word.is_empty()).join("-");
    slug.make_ascii_lowercase();
    slug.truncate(60);
    slug.trim_end_matches('-').to_owned()
}

/// `text` with every run of white space and control characters made one space.
pub fn one_line(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).join(" ")
}

fn has_t1_glyph(character: char) -> bool {
    let is_latin = ('\u{c0}'..='\u{17e}').contains(&character) && !"×÷ĦħĸĿŀŉŦŧ".contains(character);
    is_latin || "–—‘’“”…£€§°".contains(character)
}

fn latex_symbol(character: char) -> Option<&'static str> {
    const SYMBOLS: &str = r"α\alpha β\beta γ\gamma δ\delta ε\varepsilon ζ\zeta η\eta θ\theta κ\kappa
        λ\lambda μ\mu ν\nu ξ\xi π\pi ρ\rho σ\sigma τ\tau φ\varphi χ\chi ψ\psi ω\omega Γ\Gamma Δ\Delta
        Θ\Theta Λ\Lambda Π\Pi Σ\Sigma Φ\Phi Ψ\Psi Ω\Omega ±\pm ×\times ÷\div ·\cdot −- ≤\leq ≥\geq
        ≠\neq ≈\approx ∞\infty →\rightarrow ŷ\hat{y} ²^2 ³^3 †\dagger ‡\ddagger";
    SYMBOLS
        .split_whitespace()
        .find_map(|entry| entry.strip_prefix(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(xml("<b a=\"1\">&\0"), "&lt;b a=&quot;1&quot;&gt;&amp; ");
        assert_eq!(markdown("a|b\n*c* <i>"), r"a\|b \*c\* \<i\>");
        assert_eq!(markdown("1. first"), r"1\. first");
        assert_eq!(markdown("- item"), r"\- item");
        assert_eq!(markdown("-0.5 or 1.5"), "-0.5 or 1.5");
        assert_eq!(
            latex(r"[50%] \input{x} δ--"),
            r"{[}50\%{]} \textbackslash{}input\{x\} \ensuremath{\delta}-{}-"
        );
    }

    #[test]
    fn formulas_are_quoted_and_numbers_are_not() {
        assert_eq!(spreadsheet("=1+1"), "'=1+1");
        assert_eq!(spreadsheet(" @SUM(A1)"), "' @SUM(A1)");
        assert_eq!(spreadsheet("-2+3"), "'-2+3");
        assert_eq!(spreadsheet("-inf"), "'-inf");
        assert_eq!(spreadsheet("-2.5"), "-2.5");
    }

    #[test]
    fn a_slug_cannot_leave_its_folder() {
        assert_eq!(slug("../Table 2: errors (δ = 1)"), "table-2-errors-1");
    }
}
