//! Works out the columns of each `select`, and spells out `*`, `using` and `natural`.
//!
//! DataFusion's own `using` takes the key from whichever table is first in the alphabet, also in an outer join.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, Join, JoinConstraint, JoinOperator, OrderBy, OrderByKind, Query,
    Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier,
    Spanned, TableAlias, TableFactor, TableWithJoins, Value, VisitMut, VisitorMut,
};
use effortlab_table::Table;
use effortlab_text::suggest;
use itertools::Itertools;

use super::nodes::{binary, call, joined};
use super::{proceed, visited};
use crate::{SqlError, functions::JOIN_MARK};

/// Makes the key by which a name is matched. That is its lower case, unless a table has two names that differ in case alone.
pub struct Keys(HashSet<String>);

impl Keys {
    pub fn new(inputs: &[(&str, &Table)]) -> Self {
        let clashes = inputs
            .iter()
            .flat_map(|(_, table)| table.names().map(str::to_ascii_lowercase).duplicates());
        Self(clashes.collect())
    }

    pub fn of(&self, name: &str) -> String {
        Some(name.to_ascii_lowercase())
            .filter(|key| !self.0.contains(key))
            .unwrap_or_else(|| name.to_owned())
    }
}

/// A join as it was written. Its condition starts with a mark that has its place in the list of these.
pub struct WrittenJoin {
    pub left: String,
    pub right: String,
    pub line: u64,
    /// Whether it is a `cross join`, which says that rows may be dropped and repeated.
    pub is_cross: bool,
    pub is_comma: bool,
}

pub struct Resolved {
    /// The result's columns, in their own case.
    pub names: Vec<String>,
    pub joins: Vec<WrittenJoin>,
}

/// A column of a table or a subquery.
#[derive(Clone)]
struct Name {
    key: String,
    shown: String,
}

/// What a `from` clause offers.
#[derive(Default)]
struct Scope {
    /// Each table's name and columns.
    tables: Vec<(String, Vec<Name>)>,
    /// The columns of `*`, and their values.
    visible: Vec<(Name, Expr)>,
    /// The keys of `using`, of which several tables have a column.
    shared: HashSet<String>,
}

struct Resolver<'a> {
    keys: &'a Keys,
    /// The inputs, and then the steps of each `with` that is in force.
    tables: Vec<(String, Vec<Name>)>,
    joins: Vec<WrittenJoin>,
    subqueries: usize,
}

pub fn resolve(
    query: &mut Query,
    inputs: &[(&str, &Table)],
    keys: &Keys,
) -> Result<Resolved, SqlError> {
    let mut resolver = Resolver {
        keys,
        tables: Vec::new(),
        joins: Vec::new(),
        subqueries: 0,
    };
    for (name, table) in inputs {
        let columns = table.names().map(|name| resolver.name(name)).collect();
        resolver.tables.push((keys.of(name), columns));
    }
    let names = resolver
        .query(query)?
        .into_iter()
        .map(|name| name.shown)
        .collect();
    Ok(Resolved {
        names,
        joins: resolver.joins,
    })
}

pub(super) fn no_table<'a>(name: &Ident, known: impl Iterator<Item = &'a str>) -> SqlError {
    let hint = match suggest::nearest(&name.value, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "a query only reads its inputs, so list the table under `inputs`".to_owned(),
    };
    SqlError::new(format!("no such table: `{}`", name.value), hint).at(name.span)
}

fn column(table: &str, name: &Name) -> (Name, Expr) {
    (
        name.clone(),
        Expr::CompoundIdentifier(vec![Ident::new(table), Ident::new(&name.key)]),
    )
}

impl Scope {
    /// The place in `*` of the one column with this key.
    fn place(&self, key: &str) -> Option<usize> {
        self.visible
            .iter()
            .positions(|(name, _)| name.key == key)
            .exactly_one()
            .ok()
    }
}

impl Resolver<'_> {
    fn name(&self, shown: &str) -> Name {
        Name {
            key: self.keys.of(shown),
            shown: shown.to_owned(),
        }
    }

    fn renamed(&self, names: Vec<Name>, alias: &TableAlias) -> Vec<Name> {
        match alias.columns.is_empty() {
            true => names,
            false => alias
                .columns
                .iter()
                .map(|column| self.name(&column.name.value))
                .collect(),
        }
    }

    fn query(&mut self, query: &mut Query) -> Result<Vec<Name>, SqlError> {
        let outer = self.tables.len();
        let is_recursive = query.with.as_ref().is_some_and(|with| with.recursive);
        for step in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            let key = self.keys.of(&step.alias.name.value);
            step.materialized = None;
            if is_recursive && let SetExpr::SetOperation { left, .. } = &*step.query.body {
                // DataFusion would pass over these.
                if step.query.limit_clause.is_some() || step.query.order_by.is_some() {
                    let message = "a step of `with recursive` cannot have `limit` or `order by`";
                    return Err(SqlError::new(message, "end the recursion with `where`")
                        .at(step.alias.name.span));
                }
                let names = self.body(&mut left.clone(), &mut None)?;
                self.tables
                    .push((key.clone(), self.renamed(names, &step.alias)));
            }
            let names = self.query(&mut step.query)?;
            self.tables.push((key, self.renamed(names, &step.alias)));
        }
        let names = self.body(&mut query.body, &mut query.order_by)?;
        self.expressions(&mut query.limit_clause, &Scope::default())?;
        self.tables.truncate(outer);
        Ok(names)
    }

    fn body(
        &mut self,
        body: &mut SetExpr,
        order: &mut Option<OrderBy>,
    ) -> Result<Vec<Name>, SqlError> {
        match body {
            SetExpr::Select(select) => self.select(select, order),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation {
                left,
                right,
                op,
                set_quantifier,
            } => {
                // DataFusion would not count the repeats.
                if !matches!(
                    (*op, *set_quantifier),
                    (_, SetQuantifier::None | SetQuantifier::Distinct)
                        | (SetOperator::Union, SetQuantifier::All)
                ) {
                    let message = format!("there is no `{op} {set_quantifier}`").to_lowercase();
                    return Err(SqlError::new(message, "write `union`, `union all`, `intersect` or `except`; `row_number()` tells repeats apart").at(right.span()));
                }
                let names = self.body(left, &mut None)?;
                self.body(right, &mut None).map(|_| names)
            }
            SetExpr::Values(values) => {
                self.expressions(values, &Scope::default())?;
                let width = values.rows.first().map_or(0, |row| row.content.len());
                Ok((1..=width)
                    .map(|number| self.name(&format!("column{number}")))
                    .collect())
            }
            other => Err(SqlError::plain("this is no `select`").at(other.span())),
        }
    }

    fn select(
        &mut self,
        select: &mut Select,
        order: &mut Option<OrderBy>,
    ) -> Result<Vec<Name>, SqlError> {
        if let Some(into) = &select.into {
            return Err(SqlError::new("a query can only read", "remove `into`").at(into.span()));
        }
        if let Some(mut first) = select.from.first().cloned() {
            for table in select.from.drain(..).skip(1) {
                let relation = match table.joins.is_empty() {
                    true => table.relation,
                    false => TableFactor::NestedJoin {
                        table_with_joins: Box::new(table),
                        alias: None,
                    },
                };
                // No other join is `global`, so that marks one that was a comma.
                first.joins.push(Join {
                    relation,
                    global: true,
                    join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
                });
            }
            select.from.push(first);
        }
        let scope = select
            .from
            .first_mut()
            .map_or_else(|| Ok(Scope::default()), |tables| self.joined(tables))?;

        let (mut names, mut repeats) = (Vec::new(), HashMap::new());
        for item in std::mem::take(&mut select.projection) {
            for (mut name, expr) in self.selected(item, &scope)? {
                let seen = repeats
                    .entry(name.key.clone())
                    .and_modify(|seen| *seen += 1)
                    .or_insert(0);
                if *seen > 0 {
                    name.key = format!("{}:{seen}", name.key);
                }
                select.projection.push(SelectItem::ExprWithAlias {
                    expr,
                    alias: Ident::new(&name.key),
                });
                names.push(name);
            }
        }
        self.expressions(&mut select.distinct, &scope)?;
        self.expressions(&mut select.selection, &scope)?;
        self.expressions(&mut select.group_by, &scope)?;
        self.expressions(&mut select.having, &scope)?;
        self.expressions(&mut select.named_window, &scope)?;
        self.expressions(&mut select.qualify, &scope)?;
        if let Some(OrderBy {
            kind: OrderByKind::Expressions(sorts),
            ..
        }) = order
        {
            for sort in sorts {
                if !matches!(&sort.expr, Expr::Identifier(name) if repeats.contains_key(&self.keys.of(&name.value)))
                {
                    self.expressions(&mut sort.expr, &scope)?;
                }
            }
        }
        Ok(names)
    }

    /// The columns that one item of a `select` gives.
    fn selected(&mut self, item: SelectItem, scope: &Scope) -> Result<Vec<(Name, Expr)>, SqlError> {
        let table = |name: &Ident| {
            scope
                .tables
                .iter()
                .find(|(own, _)| self.keys.of(own) == self.keys.of(&name.value))
        };
        let (name, mut expr) = match item {
            SelectItem::Wildcard(_) if !scope.visible.is_empty() => {
                return Ok(scope.visible.clone());
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                let known = scope.tables.iter().map(|(own, _)| own.as_str());
                let (table, names) =
                    table(&joined(&name)).ok_or_else(|| no_table(&joined(&name), known))?;
                return Ok(names.iter().map(|name| column(table, name)).collect());
            }
            SelectItem::ExprWithAlias { expr, alias } => (self.name(&alias.value), expr),
            SelectItem::UnnamedExpr(expr) => {
                let (written, offered) = match &expr {
                    Expr::Identifier(name) => (
                        name.value.clone(),
                        scope.visible.iter().map(|(name, _)| name).collect(),
                    ),
                    Expr::CompoundIdentifier(path) if let [of, name] = &path[..] => (
                        name.value.clone(),
                        table(of).into_iter().flat_map(|(_, names)| names).collect(),
                    ),
                    other => (other.to_string(), Vec::new()),
                };
                let written = self.name(&written);
                (
                    offered
                        .into_iter()
                        .find(|own| own.key == written.key)
                        .cloned()
                        .unwrap_or(written),
                    expr,
                )
            }
            other => {
                return Err(SqlError::plain(format!("`{other}` selects nothing")).at(other.span()));
            }
        };
        self.expressions(&mut expr, scope)?;
        Ok(vec![(name, expr)])
    }

    fn table(&mut self, table: &mut TableFactor) -> Result<Scope, SqlError> {
        let (name, names) = match table {
            TableFactor::Table {
                name,
                alias,
                args: None,
                sample: None,
                ..
            } => {
                let name = joined(name);
                let found = self
                    .tables
                    .iter()
                    .rfind(|(own, _)| *own == self.keys.of(&name.value));
                let (_, names) = found.ok_or_else(|| {
                    no_table(&name, self.tables.iter().map(|(own, _)| own.as_str()))
                })?;
                match alias {
                    Some(alias) => (alias.name.value.clone(), self.renamed(names.clone(), alias)),
                    None => (name.value, names.clone()),
                }
            }
            TableFactor::Derived {
                subquery,
                alias,
                sample: None,
                ..
            } => {
                let names = self.query(subquery)?;
                let alias = alias.get_or_insert_with(|| {
                    self.subqueries += 1;
                    let name = Ident::new(format!("subquery {}", self.subqueries));
                    TableAlias {
                        explicit: true,
                        name,
                        columns: Vec::new(),
                        at: None,
                    }
                });
                (alias.name.value.clone(), self.renamed(names, alias))
            }
            TableFactor::NestedJoin {
                table_with_joins,
                alias: None,
            } => return self.joined(table_with_joins),
            other => {
                let hint = "a query only reads its inputs, its subqueries and the steps of `with`";
                return Err(SqlError::new("this is no table", hint).at(other.span()));
            }
        };
        let visible = names.iter().map(|own| column(&name, own)).collect();
        Ok(Scope {
            visible,
            tables: vec![(name, names)],
            shared: HashSet::new(),
        })
    }

    fn joined(&mut self, tables: &mut TableWithJoins) -> Result<Scope, SqlError> {
        use JoinOperator::*;
        let mut scope = self.table(&mut tables.relation)?;
        for join in &mut tables.joins {
            let span = join.relation.span();
            let mut other = self.table(&mut join.relation)?;
            let first = |scope: &Scope| {
                scope
                    .tables
                    .first()
                    .map(|(name, _)| name.clone())
                    .unwrap_or_default()
            };
            let is_cross = matches!(join.join_operator, CrossJoin(_));
            let is_comma = std::mem::take(&mut join.global);
            let mark = call(
                JOIN_MARK,
                vec![Expr::value(Value::Number(
                    self.joins.len().to_string(),
                    false,
                ))],
            );
            self.joins.push(WrittenJoin {
                left: first(&scope),
                right: first(&other),
                line: span.start.line,
                is_cross: is_cross && !is_comma,
                is_comma,
            });

            let (operator, constraint): (fn(JoinConstraint) -> JoinOperator, _) =
                match join.join_operator.clone() {
                    Join(on) | Inner(on) | CrossJoin(on) => (Inner, on),
                    Left(on) | LeftOuter(on) => (Left, on),
                    Right(on) | RightOuter(on) => (Right, on),
                    FullOuter(on) => (FullOuter, on),
                    _ => {
                        return Err(SqlError::new(
                            "there is no such join",
                            "write an inner, left, right, full or cross join",
                        )
                        .at(span));
                    }
                };
            let keys = match &constraint {
                JoinConstraint::Using(names) => names.iter().map(joined).collect(),
                JoinConstraint::Natural => {
                    let in_both = scope
                        .visible
                        .iter()
                        .filter(|(name, _)| other.place(&name.key).is_some());
                    in_both
                        .map(|(name, _)| Ident::with_span(span, &name.shown))
                        .collect()
                }
                _ => Vec::new(),
            };
            let mut condition = mark;
            for written in keys {
                let key = self.keys.of(&written.value);
                let (own, theirs) = scope.place(&key).zip(other.place(&key)).ok_or_else(|| {
                    let message =
                        format!("each side of the join needs one column `{}`", written.value);
                    SqlError::new(
                        message,
                        "join columns of different names with `on a.x = b.y`",
                    )
                    .at(written.span)
                })?;
                let (own, (_, mut theirs)) =
                    (&mut scope.visible[own].1, other.visible.remove(theirs));
                if let Expr::CompoundIdentifier(path) = &mut theirs {
                    path.iter_mut().for_each(|part| part.span = written.span);
                }
                condition = binary(
                    condition,
                    BinaryOperator::And,
                    binary(own.clone(), BinaryOperator::Eq, theirs.clone()),
                );
                match join.join_operator {
                    Right(_) | RightOuter(_) => *own = theirs,
                    FullOuter(_) => *own = call("coalesce", vec![own.clone(), theirs]),
                    _ => {}
                }
                scope.shared.insert(key);
            }
            scope.tables.append(&mut other.tables);
            scope.visible.append(&mut other.visible);
            scope.shared.extend(other.shared);
            if let JoinConstraint::On(mut on) = constraint {
                self.expressions(&mut on, &scope)?;
                condition = binary(condition, BinaryOperator::And, on);
            }
            join.join_operator = operator(JoinConstraint::On(condition));
        }
        Ok(scope)
    }

    /// Gives each key of `using` its value, and resolves the subqueries.
    fn expressions(&mut self, node: &mut impl VisitMut, scope: &Scope) -> Result<(), SqlError> {
        visited(node.visit(&mut InScope {
            resolver: self,
            scope,
            depth: 0,
        }))
    }
}

struct InScope<'a, 'b> {
    resolver: &'a mut Resolver<'b>,
    scope: &'a Scope,
    /// How many subqueries deep the walk is.
    depth: usize,
}

impl VisitorMut for InScope<'_, '_> {
    type Break = SqlError;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<SqlError> {
        self.depth += 1;
        proceed(if self.depth == 1 {
            self.resolver.query(query).map(drop)
        } else {
            Ok(())
        })
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<SqlError> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<SqlError> {
        if let (0, Expr::Identifier(name)) = (self.depth, &*expression) {
            let key = self.resolver.keys.of(&name.value);
            if self.scope.shared.contains(&key)
                && let Some(place) = self.scope.place(&key)
            {
                *expression = self.scope.visible[place].1.clone();
            }
        }
        ControlFlow::Continue(())
    }
}
