//! The statements of a script.

use datafusion_sql::sqlparser::ast::{Ident, Query};
use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::definition::{Like, TableDefinition, table_definition};
use super::dialect::{Flink, all_of};
use super::is_word;
use crate::error::{Result, at, invalid, unsupported};

/// The deepest nesting of parentheses and subqueries, as the parser counts it.
const MAX_DEPTH: usize = 100;

pub(crate) enum Statement {
    Query(Box<Query>),
    /// One `INSERT`, or a statement set.
    Inserts(Vec<Insert>),
    Explain {
        statement: Box<Statement>,
        as_json: bool,
        is_analyzed: bool,
    },
    CreateTable {
        name: Ident,
        if_new: bool,
        definition: Box<TableDefinition>,
        like: Option<Like>,
        /// What gives it its columns and fills it.
        query: Option<Box<Query>>,
    },
    CreateView {
        name: Ident,
        if_new: bool,
        columns: Vec<Ident>,
        query: Box<Query>,
    },
    Drop {
        name: Ident,
        is_view: bool,
        if_exists: bool,
    },
    Set(Ident, String),
    Reset(Option<Ident>),
    /// `SET` alone shows `SETTINGS`.
    Show(Ident),
    Describe(Ident),
}

pub(crate) struct Insert {
    pub(crate) table: Ident,
    pub(crate) columns: Vec<Ident>,
    pub(crate) overwrites: bool,
    pub(crate) query: Box<Query>,
}

pub(super) fn parse(tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let start = tokens[0].span.start;
    let mut parser =
        Parser::new(&Flink).with_recursion_limit(MAX_DEPTH).with_tokens_with_locations(tokens);
    let statement = statement(&mut parser)
        .and_then(|it| Ok(parser.expect_token(&Token::SemiColon).map(|_| it)?));
    statement.map_err(|error| match error {
        datafusion_common::DataFusionError::SQL(cause, _)
            if *cause == ParserError::RecursionLimitExceeded =>
        {
            at(
                start,
                invalid(format_args!(
                    "the statement is past the limit of {MAX_DEPTH} levels of nesting"
                )),
            )
        }
        error => error,
    })
}

/// Takes these words if they come next.
pub(super) fn take(parser: &mut Parser, words: &str) -> bool {
    let has_all = words
        .split(' ')
        .enumerate()
        .all(|(nth, word)| is_word(parser.peek_nth_token_ref(nth), word));
    words.split(' ').filter(|_| has_all).for_each(|_| parser.advance_token());
    has_all
}

pub(super) fn here(parser: &Parser) -> Location {
    parser.peek_token_ref().span.start
}

fn statement(parser: &mut Parser) -> Result<Statement> {
    if take(parser, "EXPLAIN") {
        let is_analyzed = take(parser, "ANALYZE");
        let as_json = take(parser, "JSON_EXECUTION_PLAN");
        take(parser, "PLAN FOR");
        if let Some(detail) = ["CHANGELOG_MODE", "ESTIMATED_COST", "PLAN_ADVICE"]
            .into_iter()
            .find(|it| take(parser, it))
        {
            return Err(unsupported(format_args!("EXPLAIN {detail}")));
        }
        return Ok(Statement::Explain { statement: Box::new(job(parser)?), as_json, is_analyzed });
    }
    Ok(if take(parser, "CREATE") {
        take(parser, "TEMPORARY");
        create(parser)?
    } else if take(parser, "DROP") {
        take(parser, "TEMPORARY");
        let is_view =
            parser.expect_one_of_keywords(&[Keyword::TABLE, Keyword::VIEW])? == Keyword::VIEW;
        Statement::Drop { is_view, if_exists: take(parser, "IF EXISTS"), name: name(parser)? }
    } else if take(parser, "SET") {
        match parser.peek_token_ref().token {
            Token::SemiColon => Statement::Show("SETTINGS".into()),
            _ => option(parser).map(|(key, value)| Statement::Set(key, value))?,
        }
    } else if take(parser, "RESET") {
        Statement::Reset(
            (parser.peek_token_ref().token != Token::SemiColon)
                .then(|| parser.parse_identifier())
                .transpose()?,
        )
    } else if take(parser, "SHOW") {
        show(parser)?
    } else if take(parser, "DESCRIBE") || take(parser, "DESC") {
        Statement::Describe(name(parser)?)
    } else {
        job(parser)?
    })
}

fn show(parser: &mut Parser) -> Result<Statement> {
    if take(parser, "COLUMNS FROM") || take(parser, "COLUMNS IN") {
        return name(parser).map(Statement::Describe);
    }
    let what = parser.parse_identifier()?;
    match parser.peek_token() {
        end if end.token == Token::SemiColon => Ok(Statement::Show(what)),
        next => Err(at(what.span.start, unsupported(format!("SHOW {what} {next}").to_uppercase()))),
    }
}

fn job(parser: &mut Parser) -> Result<Statement> {
    take(parser, "EXECUTE");
    if take(parser, "STATEMENT SET BEGIN")
        || (take(parser, "BEGIN STATEMENT SET") && parser.consume_token(&Token::SemiColon))
    {
        let mut inserts = Vec::new();
        while inserts.is_empty() || !take(parser, "END") {
            inserts.push(insert(parser)?);
            parser.expect_token(&Token::SemiColon)?;
        }
        return Ok(Statement::Inserts(inserts));
    }
    match parser.peek_token() {
        first if is_word(&first, "INSERT") => Ok(Statement::Inserts(vec![insert(parser)?])),
        first
            if [
                "ALTER", "USE", "UPDATE", "DELETE", "TRUNCATE", "CALL", "LOAD", "ADD", "ANALYZE",
            ]
            .iter()
            .any(|it| is_word(&first, it)) =>
        {
            Err(at(first.span.start, unsupported(first.to_string().to_uppercase())))
        }
        _ if take(parser, "TABLE") => Ok(Statement::Query(all_of(&name(parser)?.into())?)),
        _ => Ok(Statement::Query(parser.parse_query()?)),
    }
}

fn insert(parser: &mut Parser) -> Result<Insert> {
    parser.expect_keyword(Keyword::INSERT)?;
    let overwrites =
        parser.expect_one_of_keywords(&[Keyword::INTO, Keyword::OVERWRITE])? == Keyword::OVERWRITE;
    let table = name(parser)?;
    if is_word(parser.peek_token_ref(), "PARTITION") {
        return Err(at(here(parser), unsupported("PARTITION")));
    }
    let columns = parser.maybe_parse(names)?.unwrap_or_default();
    Ok(Insert { table, columns, overwrites, query: parser.parse_query()? })
}

/// A table's name, without the one catalog and database that there are.
pub(super) fn name(parser: &mut Parser) -> Result<Ident> {
    let mut name = parser.parse_identifier()?;
    while ["default_catalog", "default_database"].contains(&&*name.value)
        && parser.consume_token(&Token::Period)
    {
        name = parser.parse_identifier()?;
    }
    Ok(name)
}

pub(super) fn names(parser: &mut Parser) -> Result<Vec<Ident>, ParserError> {
    parser.expect_token(&Token::LParen)?;
    let names = parser.parse_comma_separated(|it| it.parse_identifier())?;
    parser.expect_token(&Token::RParen).map(|_| names)
}

pub(super) fn option(parser: &mut Parser) -> Result<(Ident, String), ParserError> {
    let span = parser.peek_token_ref().span;
    let key = Ident::with_span(span, parser.parse_literal_string()?);
    parser.expect_token(&Token::Eq)?;
    Ok((key, parser.parse_literal_string()?))
}

pub(super) fn skip_comment(parser: &mut Parser) -> Result<()> {
    Ok(take(parser, "COMMENT").then(|| parser.parse_literal_string()).transpose().map(drop)?)
}

fn create(parser: &mut Parser) -> Result<Statement> {
    let kind = parser.next_token();
    if !is_word(&kind, "TABLE") && !is_word(&kind, "VIEW") {
        return Err(at(
            kind.span.start,
            unsupported(format_args!("CREATE {}", kind.to_string().to_uppercase())),
        ));
    }
    let (if_new, name) = (take(parser, "IF NOT EXISTS"), name(parser)?);
    if is_word(&kind, "VIEW") {
        let columns = parser.maybe_parse(names)?.unwrap_or_default();
        skip_comment(parser)?;
        parser.expect_keyword(Keyword::AS)?;
        return Ok(Statement::CreateView { name, if_new, columns, query: parser.parse_query()? });
    }
    let (definition, like) = table_definition(parser)?;
    let query = take(parser, "AS").then(|| parser.parse_query()).transpose()?;
    if query.is_some() && (like.is_some() || !definition.columns.is_empty()) {
        return Err(at(name.span.start, unsupported("CREATE TABLE AS with columns or LIKE")));
    }
    Ok(Statement::CreateTable { name, if_new, definition: Box::new(definition), like, query })
}
