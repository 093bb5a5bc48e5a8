//! From a query's text to the syntax tree that DataFusion plans.

mod lower;
mod names;
mod nodes;
mod outline;
mod replaced;

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Query, SelectItem, SetExpr, Statement, Visit, Visitor,
};
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use datafusion::sql::sqlparser::{
    dialect,
    keywords::Keyword,
    parser::{Parser, ParserError},
};

pub use lower::lower;
pub use names::{Keys, Resolved, WrittenJoin, resolve};
pub use outline::Outline;

use crate::SqlError;

const MAX_BYTES: usize = 1 << 20;
/// The most operators or `union`s in a chain, each of which is one more level of the tree.
const MAX_DEPTH: usize = 500;
const ONE_SELECT: &str = "write one `select`; name its steps with `with`";

/// Standard SQL, and the harmless spellings that SQLite adds to it.
#[derive(Debug)]
struct Dialect;

impl dialect::Dialect for Dialect {
    fn is_identifier_start(&self, letter: char) -> bool {
        letter.is_alphabetic() || letter == '_'
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        letter.is_alphanumeric() || letter == '_'
    }

    fn is_delimited_identifier_start(&self, letter: char) -> bool {
        ['"', '`', '['].contains(&letter)
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_group_by_expr(&self) -> bool {
        true
    }

    fn supports_cross_join_constraint(&self) -> bool {
        true
    }

    fn supports_notnull_operator(&self) -> bool {
        true
    }

    fn supports_limit_comma(&self) -> bool {
        true
    }

    fn supports_comma_separated_trim(&self) -> bool {
        true
    }
}

/// Does the work on a stack that holds the deepest tree allowed, which the parser and the planner walk by recursion.
pub fn with_deep_stack<T: Send>(
    work: impl FnOnce() -> Result<T, SqlError> + Send,
) -> Result<T, SqlError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(256 << 20)
            .spawn_scoped(scope, work);
        let thread = thread
            .map_err(|error| SqlError::plain(format!("the query cannot be started: {error}")))?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn parser(text: &str) -> Result<Parser<'static>, SqlError> {
    if text.len() > MAX_BYTES {
        return Err(SqlError::new(
            "the query is longer than 1 MiB",
            "put long lists of values in a file, and load it",
        ));
    }
    let tokens = Tokenizer::new(&Dialect, text)
        .tokenize_with_location()
        .map_err(ParserError::from)?;
    // The parser would read `1_000` and `10k` as a number with a name.
    for (token, next) in tokens.iter().zip(
        tokens
            .iter()
            .skip(1)
            .map(|next| &next.token)
            .chain([&Token::EOF]),
    ) {
        if matches!(
            (&token.token, next),
            (Token::Number(..), Token::Word(_)) | (Token::HexStringLiteral(_), _)
        ) {
            return Err(SqlError::new("this is no number", "write digits alone, as in `1000` or `1e3`, and a name that starts with one in double quotes").at(token.span));
        }
    }
    Ok(Parser::new(&Dialect)
        .with_recursion_limit(200)
        .with_tokens_with_locations(tokens))
}

/// Reads one `select`.
pub fn parse(text: &str) -> Result<Query, SqlError> {
    let mut parser = parser(text)?;
    let first = parser.peek_token();
    match &first.token {
        Token::EOF => return Err(SqlError::new("the query is empty", ONE_SELECT)),
        Token::Word(word)
            if [Keyword::SELECT, Keyword::WITH, Keyword::VALUES].contains(&word.keyword) => {}
        Token::LParen => {}
        _ => return Err(SqlError::new("a query can only read", ONE_SELECT).at(first.span)),
    }
    let query = *parser.parse_query()?;
    let mut has_ended = false;
    while parser.consume_token(&Token::SemiColon) {
        has_ended = true;
    }
    let next = parser.peek_token();
    match next.token {
        Token::EOF => within_limits(query),
        _ if has_ended => {
            Err(SqlError::new("a second statement starts here", ONE_SELECT).at(next.span))
        }
        _ => Ok(parser.expected("the end of the query", next)?),
    }
}

/// Reads one expression, as the query that selects it from a table.
pub fn parse_expression(text: &str, table: &str) -> Result<Query, SqlError> {
    let (mut parser, mut query) = (parser(text)?, parse(&format!("select 0 from {table}"))?);
    let expression = parser.parse_expr()?;
    parser.expect_token(&Token::EOF)?;
    if let SetExpr::Select(select) = &mut *query.body {
        select.projection = vec![SelectItem::UnnamedExpr(expression)];
    }
    within_limits(query)
}

/// Refuses a tree that is too deep, or has anything but queries in it.
fn within_limits(query: Query) -> Result<Query, SqlError> {
    struct Depth(usize);

    fn chained(query: &Query) -> usize {
        let parts = std::iter::successors(Some(&*query.body), |body| match body {
            SetExpr::SetOperation { left, .. } => Some(&**left),
            _ => None,
        });
        parts.count()
    }

    impl Depth {
        fn deepen(&mut self, levels: usize) -> ControlFlow<SqlError> {
            self.0 += levels;
            match self.0 > MAX_DEPTH {
                true => ControlFlow::Break(SqlError::new(
                    format!("the query chains over {MAX_DEPTH} operators or `union`s"),
                    "write `in (…)` or `values`, or load the values from a file",
                )),
                false => ControlFlow::Continue(()),
            }
        }

        fn rise(&mut self, levels: usize) -> ControlFlow<SqlError> {
            self.0 -= levels;
            ControlFlow::Continue(())
        }
    }

    impl Visitor for Depth {
        type Break = SqlError;

        fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<SqlError> {
            self.deepen(chained(query))
        }

        fn post_visit_query(&mut self, query: &Query) -> ControlFlow<SqlError> {
            self.rise(chained(query))
        }

        fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<SqlError> {
            self.deepen(1)
        }

        fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<SqlError> {
            self.rise(1)
        }

        fn pre_visit_statement(&mut self, _: &Statement) -> ControlFlow<SqlError> {
            ControlFlow::Break(SqlError::new("a query can only read", ONE_SELECT))
        }
    }

    visited(query.visit(&mut Depth(0))).map(|()| query)
}

/// The outcome of a walk that stops at the first error.
fn visited(flow: ControlFlow<SqlError>) -> Result<(), SqlError> {
    flow.break_value().map_or(Ok(()), Err)
}

/// The step of such a walk.
fn proceed(step: Result<(), SqlError>) -> ControlFlow<SqlError> {
    step.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}
