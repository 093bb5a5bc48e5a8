//! Folds the warnings that a sweep repeats with other labels and numbers.

use std::collections::{HashMap, HashSet};

use effortlab_engine::TaskId;

/// The warnings of one command.
#[derive(Default)]
pub struct Warnings {
    seen: HashSet<String>,
    /// By pattern, the task that gave it first.
    first: HashMap<String, Option<TaskId>>,
    folded: usize,
}

impl Warnings {
    /// Whether to print a warning: not if it is a repeat, or another task has given one like it.
    pub fn is_news(&mut self, text: &str, task: Option<TaskId>) -> bool {
        if !self.seen.insert(text.to_owned()) {
            return false;
        }
        let pattern = pattern(text);
        let is_news =
            (self.first.get(&pattern)).is_none_or(|first| task.is_some() && *first == task);
        self.first.entry(pattern).or_insert(task);
        self.folded += usize::from(!is_news);
        is_news
    }

    /// The line that stands for the warnings held back since the last call.
    pub fn summary(&mut self) -> Option<String> {
        let folded = std::mem::take(&mut self.folded);
        (folded > 0).then(|| format!("and {folded} more like the warnings above, for other tasks"))
    }
}

/// The text without its numbers, hashes and axis labels. What it quotes stays, unless that is an example.
fn pattern(text: &str) -> String {
    let mut pattern = String::new();
    for (index, part) in text.split('`').enumerate() {
        if index % 2 == 1 {
            pattern += if pattern.ends_with("suchas") {
                ""
            } else {
                part
            };
            continue;
        }
        let unlabelled = part
            .split('[')
            .map(|rest| rest.rsplit(']').next().unwrap_or(rest));
        let words =
            unlabelled.flat_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let varies = |word: &str| {
            word.bytes().all(|byte| byte.is_ascii_digit())
                || (word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        pattern.extend(words.filter(|word| !varies(word)));
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_and_labels_are_folded() {
        let mut warnings = Warnings::default();
        let given = [
            ("fit: 3 rows (1.5%) lack `x1`", Some(0), true),
            ("fit: 3 rows (1.5%) lack `x1`", Some(1), false),
            ("fit: 4 rows (2%) lack `x1`", Some(0), true),
            ("fit: 14 rows (7%) lack `x1`", Some(2), false),
            ("fit: 3 rows (1.5%) lack `x2`", Some(3), true),
            ("fit2: 3 rows (1.5%) lack `x1`", Some(4), true),
            ("audit: `x` has new levels, such as `a`", Some(5), true),
            ("audit: `x` has new levels, such as `b`", Some(6), false),
            ("fit[method=a] was not pushed", None, true),
            ("fit[method=b] was not pushed", None, false),
        ];
        for (text, task, is_news) in given {
            assert_eq!(warnings.is_news(text, task), is_news, "{text}");
        }
        assert!(warnings.summary().unwrap().starts_with("and 3 more"));
        assert_eq!(warnings.summary(), None);
    }
}
