//! What `CREATE TABLE` says of a table.

use arrow::datatypes::DataType;
use datafusion_sql::sqlparser::ast::{Expr, Ident};
use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::parser::Parser;
use datafusion_sql::sqlparser::tokenizer::Token;

use super::is_word;
use super::statement::{here, name, names, option, skip_comment, take};
use super::types::parse_type;
use crate::error::{Result, at, invalid, unsupported};

#[derive(Clone, Default)]
pub(crate) struct TableDefinition {
    pub(crate) columns: Vec<(Ident, ColumnKind)>,
    pub(crate) watermark: Option<(Ident, Expr)>,
    pub(crate) primary_key: Vec<Ident>,
    pub(crate) options: Vec<(Ident, String)>,
}

#[derive(Clone)]
pub(crate) enum ColumnKind {
    Stored { data_type: DataType, is_nullable: bool, metadata: Option<MetadataKey> },
    Computed(Box<Expr>),
}

#[derive(Clone)]
pub(crate) struct MetadataKey {
    pub(crate) key: String,
    /// Whether it is only read.
    pub(crate) is_virtual: bool,
}

impl std::fmt::Display for MetadataKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "METADATA FROM '{}'{}", self.key, if self.is_virtual { " VIRTUAL" } else { "" })
    }
}

/// `LIKE table`, with what it says of each kind of the other table's parts. The last word on a kind counts.
pub(crate) struct Like {
    pub(crate) table: Ident,
    rules: Vec<(Strategy, &'static str)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    Including,
    Excluding,
    Overwriting,
}

impl Like {
    fn parse(parser: &mut Parser) -> Result<Self> {
        use Strategy::*;
        const KINDS: [&str; 8] = [
            "ALL",
            "CONSTRAINTS",
            "DISTRIBUTION",
            "GENERATED",
            "METADATA",
            "OPTIONS",
            "PARTITIONS",
            "WATERMARKS",
        ];
        let mut like = Self { table: name(parser)?, rules: vec![(Overwriting, "OPTIONS")] };
        let mut has_rules = parser.consume_token(&Token::LParen);
        while has_rules {
            let strategy =
                [("INCLUDING", Including), ("EXCLUDING", Excluding), ("OVERWRITING", Overwriting)]
                    .into_iter()
                    .find(|it| take(parser, it.0));
            let rule = strategy.map(|it| it.1).zip(KINDS.into_iter().find(|it| take(parser, it)));
            like.rules.push(rule.ok_or_else(|| {
                at(
                    here(parser),
                    invalid("LIKE takes rules such as EXCLUDING ALL or INCLUDING OPTIONS"),
                )
            })?);
            has_rules = !parser.consume_token(&Token::RParen);
        }
        Ok(like)
    }

    /// The parts of `base` that are kept, and then the table's `own`. Two of one name are left for the table to refuse.
    fn merged<T>(
        &self,
        mut base: Vec<T>,
        own: Vec<T>,
        kind: impl Fn(&T) -> Option<&str>,
        clash: impl Fn(&T, &T) -> bool,
    ) -> Vec<T> {
        let strategy = |part: &T| {
            let rule = kind(part)
                .and_then(|kind| self.rules.iter().rfind(|it| [kind, "ALL"].contains(&it.1)));
            rule.map_or(Strategy::Including, |it| it.0)
        };
        base.retain(|it| strategy(it) != Strategy::Excluding);
        for part in own {
            match base
                .iter_mut()
                .find(|it| clash(it, &part) && strategy(it) == Strategy::Overwriting)
            {
                Some(old) => *old = part,
                None => base.push(part),
            }
        }
        base
    }

    pub(crate) fn apply(
        &self,
        base: TableDefinition,
        own: TableDefinition,
    ) -> Result<TableDefinition> {
        fn kind((_, column): &(Ident, ColumnKind)) -> Option<&str> {
            match column {
                ColumnKind::Computed(_) => Some("GENERATED"),
                ColumnKind::Stored { metadata, .. } => metadata.as_ref().map(|_| "METADATA"),
            }
        }
        let [base_keys, own_keys] = [base.primary_key, own.primary_key]
            .map(|it| Vec::from_iter((!it.is_empty()).then_some(it)));
        let [base_watermarks, own_watermarks] = [base.watermark, own.watermark].map(Vec::from_iter);
        let mut keys = self.merged(base_keys, own_keys, |_| Some("CONSTRAINTS"), |_, _| true);
        let mut watermarks =
            self.merged(base_watermarks, own_watermarks, |_| Some("WATERMARKS"), |_, _| true);
        if keys.len().max(watermarks.len()) > 1 {
            return Err(at(
                self.table.span.start,
                invalid("both tables have a watermark, or both a primary key"),
            ));
        }
        Ok(TableDefinition {
            columns: self.merged(base.columns, own.columns, kind, |a, b| a.0.value == b.0.value),
            options: self.merged(
                base.options,
                own.options,
                |_| Some("OPTIONS"),
                |a, b| a.0.value == b.0.value,
            ),
            watermark: watermarks.pop(),
            primary_key: keys.pop().unwrap_or_default(),
        })
    }
}

/// All that follows the table's name, up to any `AS`.
pub(super) fn table_definition(parser: &mut Parser) -> Result<(TableDefinition, Option<Like>)> {
    let mut definition = TableDefinition::default();
    if parser.consume_token(&Token::LParen) {
        element(parser, &mut definition)?;
        while parser.consume_token(&Token::Comma) {
            element(parser, &mut definition)?;
        }
        parser.expect_token(&Token::RParen)?;
    }
    skip_comment(parser)?;
    if let Some(clause) =
        ["PARTITIONED", "DISTRIBUTED"].iter().find(|it| is_word(parser.peek_token_ref(), it))
    {
        return Err(at(here(parser), unsupported(format_args!("CREATE TABLE with {clause}"))));
    }
    if take(parser, "WITH") {
        parser.expect_token(&Token::LParen)?;
        definition.options = parser.parse_comma_separated0(option, Token::RParen)?;
        parser.expect_token(&Token::RParen)?;
    }
    Ok((definition, take(parser, "LIKE").then(|| Like::parse(parser)).transpose()?))
}

fn element(parser: &mut Parser, table: &mut TableDefinition) -> Result<()> {
    let start = here(parser);
    let set_key = |parser: &mut Parser, table: &mut TableDefinition, key| {
        parser.expect_keywords(&[Keyword::NOT, Keyword::ENFORCED])?;
        match std::mem::replace(&mut table.primary_key, key).is_empty() {
            true => Ok(()),
            false => Err(at(start, invalid("the table has two primary keys"))),
        }
    };
    if take(parser, "WATERMARK FOR") {
        let column = parser.parse_identifier()?;
        parser.expect_keyword(Keyword::AS)?;
        return table
            .watermark
            .replace((column, parser.parse_expr()?))
            .map_or(Ok(()), |_| Err(at(start, invalid("the table has two watermarks"))));
    }
    if take(parser, "CONSTRAINT") {
        parser.parse_identifier()?;
    }
    if take(parser, "PRIMARY KEY") {
        let key = names(parser)?;
        return set_key(parser, table, key);
    }
    let name = parser.parse_identifier()?;
    let kind = if take(parser, "AS") {
        ColumnKind::Computed(Box::new(parser.parse_expr()?))
    } else {
        let (data_type, is_nullable) =
            (parse_type(parser)?, take(parser, "NULL") || !take(parser, "NOT NULL"));
        if take(parser, "PRIMARY KEY") {
            set_key(parser, table, vec![name.clone()])?;
        }
        let mut metadata = None;
        if take(parser, "METADATA") {
            let key = if take(parser, "FROM") {
                parser.parse_literal_string()?
            } else {
                name.value.clone()
            };
            metadata = Some(MetadataKey { key, is_virtual: take(parser, "VIRTUAL") });
        }
        ColumnKind::Stored { data_type, is_nullable, metadata }
    };
    table.columns.push((name, kind));
    skip_comment(parser)
}
