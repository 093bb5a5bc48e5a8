//! Cuts a query into tokens as SQLite does, which is enough to find its parameters and its usual slips.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name in double quotes, backticks or brackets.
    Quoted,
    /// Text in single quotes.
    Text,
    Number,
    Parameter,
    /// One character of an operator, or a punctuation mark.
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// Its first byte in the query.
    pub start: usize,
}

impl Token<'_> {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// The name that it spells, without quotes.
    pub fn name(&self) -> Option<String> {
        matches!(self.kind, Kind::Word | Kind::Quoted).then(|| self.unquoted())
    }

    /// Whether it can stand for this name. SQLite takes text for a name where only a name fits.
    pub fn may_name(&self, name: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted | Kind::Text)
            && self.unquoted().eq_ignore_ascii_case(name)
    }

    pub fn unquoted(&self) -> String {
        match self.kind {
            Kind::Quoted | Kind::Text => {
                let (quote, rest) = self.text.split_at(1);
                let quote = if quote == "[" { "]" } else { quote };
                let inner = rest.strip_suffix(quote).unwrap_or(rest);
                inner.replace(&quote.repeat(2), quote)
            }
            _ => self.text.to_owned(),
        }
    }
}

/// The tokens, without comments.
pub(super) fn split(query: &str) -> Vec<Token<'_>> {
    let (bytes, mut tokens, mut start) = (query.as_bytes(), Vec::new(), 0);
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$".contains(byte) || *byte >= 128;
    let word_end = |from: usize| from + bytes[from..].iter().take_while(|b| in_word(b)).count();
    let past = |from: usize, mark: &str| {
        (query[from..].find(mark)).map_or(query.len(), |at| from + at + mark.len())
    };
    while start < bytes.len() {
        let (kind, end) = match bytes[start..] {
            [b'-', b'-', ..] => (None, past(start, "\n")),
            [b'/', b'*', ..] => (None, past(start + 2, "*/")),
            [b'[', ..] => (Some(Kind::Quoted), past(start, "]")),
            [quote @ (b'\'' | b'"' | b'`'), ..] => {
                // A doubled quote stands for itself.
                let mut end = start;
                while bytes.get(end) == Some(&quote) {
                    end = past(end + 1, &query[start..=start]);
                }
                let is_text = quote == b'\'';
                (Some(if is_text { Kind::Text } else { Kind::Quoted }), end)
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                let in_number = |at: &usize| match bytes[*at] {
                    b'+' | b'-' => bytes[at - 1].eq_ignore_ascii_case(&b'e'),
                    byte => byte == b'.' || in_word(&byte),
                };
                let length = (start..bytes.len()).take_while(in_number).count();
                (Some(Kind::Number), start + length)
            }
            [b':' | b'@' | b'$' | b'?' | b'#', ..] => (Some(Kind::Parameter), word_end(start + 1)),
            [byte, ..] if byte.is_ascii_whitespace() => (None, start + 1),
            [byte, ..] if in_word(&byte) => (Some(Kind::Word), word_end(start)),
            _ => (Some(Kind::Symbol), start + 1),
        };
        let text = &query[start..end];
        tokens.extend(kind.map(|kind| Token { kind, text, start }));
        start = end;
    }
    tokens
}

/// Whether the token at `index` is there, and is one of these.
pub(super) fn is_at(tokens: &[Token], index: Option<usize>, words: &[&str]) -> bool {
    (index.and_then(|index| tokens.get(index))).is_some_and(|token| token.is_any(words))
}

/// The first token of the column at `index`, which is its table's name if it is written `table.column`.
pub(super) fn qualified_start(tokens: &[Token], index: usize) -> usize {
    match is_at(tokens, index.checked_sub(1), &["."]) {
        true => index.saturating_sub(2),
        false => index,
    }
}

/// The positions of the tokens outside parentheses. A `)` among them closes one that was opened earlier.
pub(super) fn outermost(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    (0..tokens.len()).filter(move |index| {
        let (token, is_outside) = (&tokens[*index], depth == 0);
        depth = (depth + usize::from(token.is("("))).saturating_sub(usize::from(token.is(")")));
        is_outside
    })
}

/// The position of the `)` that ends the call at `index`, if one is there.
pub(super) fn call_end(tokens: &[Token], index: usize) -> Option<usize> {
    tokens.get(index + 1).filter(|token| token.is("("))?;
    let inside = &tokens[index + 2..];
    let offset = outermost(inside).find(|at| inside[*at].is(")"))?;
    Some(index + 2 + offset)
}

/// The positions of each `as` that gives something the name at `index`, except later in the same list: in
/// `avg(x) as x`, the first `x` is still the column.
pub(super) fn aliases(tokens: &[Token], index: usize) -> impl Iterator<Item = usize> {
    let name = tokens[index].unquoted();
    let is_defined = move |at: &usize| tokens[*at].is("as") && tokens[at + 1].may_name(&name);
    let is_in_sight = move |at: &usize| {
        let between = tokens.get(index..*at);
        between.is_none_or(|between| between.iter().any(|token| token.is("from")))
    };
    (0..tokens.len() - 1).filter(is_defined).filter(is_in_sight)
}
