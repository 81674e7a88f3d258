//! Parses Flink SQL: queries with sqlparser, and the statements around them here.

mod definition;
mod dialect;
mod rewrite;
mod select;
mod statement;
mod types;
mod using;

use datafusion_sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    Value,
};
use datafusion_sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};
pub(crate) use definition::{ColumnKind, MetadataKey, TableDefinition};
pub(crate) use dialect::TABLE_ARGUMENT;
pub(crate) use rewrite::{arguments, rewrite, split_place};
pub(crate) use statement::{Insert, Statement};
pub(crate) use types::parse_type_name;
pub(crate) use using::MERGED;

use crate::Error;

/// The most words, names, values and signs in a statement.
const MAX_TOKENS: usize = 100_000;

/// The most operators, joins and set operations in a row, which the planner nests. Its time grows with their cube.
const MAX_CHAIN: usize = 200;

/// One statement of a script, which has not been parsed yet.
///
/// ```
/// let statements = nutkin_sql::SqlStatement::split("SELECT ';'; -- one\nSELECT 2")?;
/// assert_eq!(statements.iter().map(|it| it.is_terminated()).collect::<Vec<_>>(), [true, false]);
/// # Ok::<(), nutkin_sql::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SqlStatement {
    tokens: Vec<TokenWithSpan>,
    is_terminated: bool,
}

impl SqlStatement {
    /// Cuts a script at its semicolons. A statement set stays whole.
    ///
    /// # Errors
    /// If a string or a comment is never closed.
    pub fn split(script: &str) -> Result<Vec<Self>, Error> {
        let tokens = Tokenizer::new(&dialect::Flink, script.trim_start_matches('\u{feff}'))
            .tokenize_with_location();
        let tokens = tokens.map_err(|it| Error::Sql {
            line: it.location.line,
            column: it.location.column,
            message: it.message,
        })?;
        let (mut statements, mut current) = (Vec::new(), Vec::<TokenWithSpan>::new());
        let counts = |it: &TokenWithSpan| is_hint(it) || !matches!(it.token, Token::Whitespace(_));
        for token in tokens.into_iter().filter(counts) {
            match token.token {
                Token::SemiColon if current.is_empty() => {}
                Token::SemiColon if !is_open_set(&current) => statements
                    .push(Self { tokens: std::mem::take(&mut current), is_terminated: true }),
                // It closes two nested types.
                Token::ShiftRight => {
                    current.extend([(); 2].map(|()| TokenWithSpan::new(Token::Gt, token.span)))
                }
                _ => current.push(token),
            }
        }
        statements.extend(
            (!current.is_empty()).then_some(Self { tokens: current, is_terminated: false }),
        );
        Ok(statements)
    }

    /// Whether a semicolon follows it.
    pub fn is_terminated(&self) -> bool {
        self.is_terminated
    }

    pub(crate) fn start(&self) -> Location {
        self.tokens[0].span.start
    }

    pub(crate) fn parse(&self) -> crate::error::Result<Statement> {
        self.check_size()?;
        if let Some(hint) = self.tokens.iter().find(|it| is_hint(it)) {
            return Err(crate::error::at(hint.span.start, crate::error::unsupported("a hint")));
        }
        let end = self.tokens[self.tokens.len() - 1].span.end;
        let end = TokenWithSpan::new(Token::SemiColon, Span::new(end, end));
        statement::parse(self.tokens.iter().cloned().chain([end]).collect())
    }

    /// The parser limits only nesting, and a long chain would make as deep a tree.
    fn check_size(&self) -> crate::error::Result<()> {
        const LINKS: [&str; 6] = ["AND", "OR", "JOIN", "UNION", "INTERSECT", "EXCEPT"];
        let (mut outer, mut depth) = (Vec::new(), 0);
        let refuse = |token: &TokenWithSpan, limit, what| {
            Err(crate::error::at(
                token.span.start,
                crate::error::invalid(format_args!(
                    "the statement is past the limit of {limit} {what}"
                )),
            ))
        };
        if let Some(token) = self.tokens.get(MAX_TOKENS) {
            return refuse(token, MAX_TOKENS, "words and signs");
        }
        let mut operators = 0;
        for token in &self.tokens {
            match &token.token {
                Token::LParen => outer.push((depth, operators)),
                Token::RParen => (depth, operators) = outer.pop().unwrap_or_default(),
                Token::Comma => operators = outer.last().map_or(0, |it| it.1),
                _ if ["WHEN", "THEN"].iter().any(|it| is_word(token, it)) => {
                    operators = outer.last().map_or(0, |it| it.1)
                }
                Token::Word(_) => {
                    depth += usize::from(
                        LINKS.iter().any(|it| is_word(token, it)) || is_word(token, "IS"),
                    )
                }
                Token::Plus
                | Token::Minus
                | Token::Mul
                | Token::Div
                | Token::Mod
                | Token::StringConcat
                | Token::LBracket => operators += 1,
                _ => {}
            }
            if depth + operators > MAX_CHAIN {
                return refuse(token, MAX_CHAIN, "operators, joins or unions in a row");
            }
        }
        Ok(())
    }
}

fn is_hint(token: &TokenWithSpan) -> bool {
    use datafusion_sql::sqlparser::tokenizer::Whitespace::MultiLineComment;
    matches!(&token.token, Token::Whitespace(MultiLineComment(it)) if it.starts_with('+'))
}

fn is_word(token: &TokenWithSpan, word: &str) -> bool {
    matches!(&token.token, Token::Word(it) if it.quote_style.is_none() && it.value.eq_ignore_ascii_case(word))
}

/// Whether the tokens start a statement set, and do not reach its `END`.
fn is_open_set(tokens: &[TokenWithSpan]) -> bool {
    let has_begun =
        tokens.windows(2).take(6).any(|it| is_word(&it[0], "STATEMENT") && is_word(&it[1], "SET"));
    has_begun
        && !matches!(tokens, [.., before, last] if before.token == Token::SemiColon && is_word(last, "END"))
}

fn text(text: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_string()))
}

fn function(name: &str, span: Span, args: impl IntoIterator<Item = Expr>) -> Expr {
    let args = args.into_iter().map(|it| FunctionArg::Unnamed(FunctionArgExpr::Expr(it))).collect();
    Expr::Function(Function {
        name: Ident::with_span(span, name).into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}
