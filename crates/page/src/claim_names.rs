//! How a report names claims: by their first words.

use effortlab_gate::verdict::ClaimResult;

/// Whether `words` are the claim's name, or its first words: "Table 2" names "Table 2, German credit" but not "Table 20".
pub fn is_named(claim: &ClaimResult, words: &str) -> bool {
    let rest = claim.name.strip_prefix(words).filter(|_| !words.is_empty());
    rest.is_some_and(|rest| {
        // Nor does it name "Table 2.1".
        let continues_word = |text: &str| text.starts_with(char::is_alphanumeric);
        !words.ends_with(char::is_alphanumeric)
            || !continues_word(rest.strip_prefix('.').unwrap_or(rest))
    })
}

/// The claims that `words` name, of which there must be one at least.
pub fn claims_named<'a>(
    claims: &'a [ClaimResult],
    words: &str,
) -> Result<Vec<&'a ClaimResult>, String> {
    let named = Vec::from_iter(claims.iter().filter(|claim| is_named(claim, words)));
    if named.is_empty() {
        let hint =
            effortlab_text::suggest::hint(words, claims.iter().map(|claim| claim.name.as_str()));
        return Err(format!("no claim's name starts with `{words}`; {hint}"));
    }
    Ok(named)
}
