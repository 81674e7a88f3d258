//! The expressions of Flink that sqlparser lacks. Each becomes a call of a function whose name starts with `$`.

use std::ops::ControlFlow::{Break, Continue};

use arrow::datatypes::{DataType, TimeUnit};
use datafusion_sql::sqlparser::ast::{BinaryOperator, Expr, Query, Value, visit_expressions};
use datafusion_sql::sqlparser::dialect::Dialect;
use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::{Span, Token};

use super::types::parse_type;
use super::{function, is_word, text};
use crate::values::{TIME, type_name};

/// `TABLE t PARTITION BY a` is a call of this, with a query and the columns.
pub(crate) const TABLE_ARGUMENT: &str = "$TABLE";

type Parsed<T = Expr> = Result<T, ParserError>;

#[derive(Debug)]
pub(super) struct Flink;

macro_rules! supports {
    ($($feature:ident)*) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for Flink {
    fn is_identifier_start(&self, char: char) -> bool {
        char.is_alphabetic() || char == '_'
    }

    fn is_identifier_part(&self, char: char) -> bool {
        char.is_alphanumeric() || matches!(char, '_' | '$')
    }

    // Table versions and MATCH_RECOGNIZE are parsed so that they can be refused by name.
    supports! {
        supports_filter_during_aggregation supports_group_by_expr supports_in_empty_list supports_match_recognize
        supports_parens_around_table_factor supports_table_versioning supports_unicode_string_literal
        supports_window_clause_named_window_reference supports_window_function_null_treatment_arg
        supports_left_associative_joins_without_parens
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        let [first, second] = parser.peek_tokens_ref();
        let (Token::Word(word), span) = (&first.token, first.span) else { return None };
        let name = word.quote_style.is_none().then(|| word.value.to_uppercase())?;
        let parse: fn(&mut Parser, &str, Span) -> Parsed = match (&*name, &second.token) {
            ("CAST" | "TRY_CAST", Token::LParen) => cast,
            ("TIMESTAMPADD" | "TIMESTAMPDIFF", Token::LParen) => with_unit,
            ("JSON_OBJECT" | "JSON_ARRAY", Token::LParen) => json_maker,
            ("JSON_VALUE", Token::LParen) => json_value,
            ("CASE", next) if ![Token::Comma, Token::RParen, Token::SemiColon].contains(next) => {
                case
            }
            ("ARRAY" | "MAP", Token::LBracket) => collection,
            ("DATE" | "TIME" | "TIMESTAMP", Token::SingleQuotedString(_)) => moment,
            ("INTERVAL", Token::SingleQuotedString(_) | Token::Number(..) | Token::Minus) => {
                interval
            }
            ("TABLE", Token::Word(_) | Token::LParen | Token::SingleQuotedString(_)) => {
                table_argument
            }
            ("JSON_OBJECTAGG" | "JSON_ARRAYAGG", Token::LParen) => {
                |_, name, _| Err(ParserError::ParserError(format!("{name} is not supported")))
            }
            _ => return None,
        };
        parser.advance_token();
        Some(parse(parser, &name, span))
    }

    fn parse_infix(&self, parser: &mut Parser, value: &Expr, _: u8) -> Option<Parsed> {
        let symmetric = [Keyword::BETWEEN, Keyword::SYMMETRIC];
        let negated = parser.parse_keywords(&[&[Keyword::NOT][..], &symmetric].concat());
        (negated || parser.parse_keywords(&symmetric)).then(|| {
            let Expr::Between { expr, low, high, .. } =
                small(parser.parse_between(value.clone(), negated)?)?
            else {
                unreachable!("it has parsed one")
            };
            let between =
                |low, high| Box::new(Expr::Between { expr: expr.clone(), negated, low, high });
            let op = if negated { BinaryOperator::And } else { BinaryOperator::Or };
            let (left, right) = (between(low.clone(), high.clone()), between(high, low));
            Ok(Expr::Nested(Box::new(Expr::BinaryOp { left, op, right })))
        })
    }
}

/// For an operand that is copied. Copies of copies would double with each level.
fn small(operand: Expr) -> Parsed {
    const MAX_PARTS: usize = 1000;
    let mut parts = 0..MAX_PARTS;
    match visit_expressions(&operand, |_| parts.next().map_or(Break(()), |_| Continue(()))) {
        Continue(()) => Ok(operand),
        Break(()) => Err(ParserError::ParserError(format!(
            "an operand that is used several times is past the limit of {MAX_PARTS} parts"
        ))),
    }
}

/// A call with each condition and its value, and then the value for none of them.
fn case(parser: &mut Parser, _: &str, span: Span) -> Parsed {
    let operand = (!is_word(parser.peek_token_ref(), "WHEN"))
        .then(|| small(parser.parse_expr()?))
        .transpose()?;
    let mut args = Vec::new();
    parser.expect_keyword(Keyword::WHEN)?;
    while args.is_empty() || parser.parse_keyword(Keyword::WHEN) {
        args.push(match operand.clone().map(Box::new) {
            Some(expr) => Expr::InList {
                expr,
                list: parser.parse_comma_separated(Parser::parse_expr)?,
                negated: false,
            },
            None => parser.parse_expr()?,
        });
        args.push(parser.expect_keyword(Keyword::THEN).and_then(|_| parser.parse_expr())?);
    }
    args.push(if parser.parse_keyword(Keyword::ELSE) {
        parser.parse_expr()?
    } else {
        Expr::value(Value::Null)
    });
    parser.expect_keyword(Keyword::END).map(|_| function("$CASE", span, args))
}

fn in_parentheses<T>(
    parser: &mut Parser,
    inner: impl FnOnce(&mut Parser) -> Parsed<T>,
) -> Parsed<T> {
    parser.expect_token(&Token::LParen)?;
    let inner = inner(parser)?;
    parser.expect_token(&Token::RParen).map(|_| inner)
}

fn cast(parser: &mut Parser, name: &str, span: Span) -> Parsed {
    in_parentheses(parser, |parser| {
        let value = parser.parse_expr()?;
        parser.expect_keyword(Keyword::AS)?;
        let [kind, open, size] =
            parser.peek_tokens_ref().map(|it| it.token.to_string().to_uppercase());
        let cast =
            function(&format!("${name}"), span, [value, text(type_name(&parse_type(parser)?))]);
        // Types have no length, so the value is cut or padded here.
        let length = || Expr::value(Value::Number(size.clone(), false));
        Ok(match (&*kind, (open == "(").then_some(&*size)) {
            ("VARCHAR", Some(_)) => function("LEFT", span, [cast, length()]),
            ("CHAR", Some(_)) => function("RPAD", span, [cast, length(), text(" ")]),
            ("CHAR", None) => {
                function("LEFT", span, [cast, Expr::value(Value::Number("1".into(), false))])
            }
            ("TIME", None | Some("0")) => function("FLOOR", span, [cast, text("SECOND")]),
            ("BINARY" | "VARBINARY", Some(_)) => {
                return Err(ParserError::ParserError(
                    "a cast to bytes of a set length is not supported".into(),
                ));
            }
            _ => cast,
        })
    })
}

fn unit(parser: &mut Parser) -> Parsed {
    Ok(text(parser.parse_identifier()?.value.to_uppercase()))
}

fn with_unit(parser: &mut Parser, name: &str, span: Span) -> Parsed {
    in_parentheses(parser, |parser| {
        let unit = unit(parser)?;
        parser.expect_token(&Token::Comma)?;
        Ok(function(
            name,
            span,
            [unit].into_iter().chain(parser.parse_comma_separated(Parser::parse_expr)?),
        ))
    })
}

fn json_maker(parser: &mut Parser, name: &str, span: Span) -> Parsed {
    let is_object = name == "JSON_OBJECT";
    in_parentheses(parser, |parser| {
        let item = |parser: &mut Parser| {
            _ = is_object && parser.parse_keyword(Keyword::KEY);
            let first = parser.parse_expr()?;
            let value = is_object
                .then(|| parser.expect_keyword(Keyword::VALUE).and_then(|_| parser.parse_expr()));
            Ok(Vec::from_iter([first].into_iter().chain(value.transpose()?)))
        };
        let items = parser.parse_comma_separated0(item, Token::RParen)?.concat();
        let omits_nulls = match parser.parse_one_of_keywords(&[Keyword::ABSENT, Keyword::NULL]) {
            Some(choice) => parser
                .expect_keywords(&[Keyword::ON, Keyword::NULL])
                .map(|()| choice == Keyword::ABSENT)?,
            None => !is_object,
        };
        Ok(function(
            &format!("${name}"),
            span,
            [text(if omits_nulls { "ABSENT" } else { "NULL" })].into_iter().chain(items),
        ))
    })
}

fn json_value(parser: &mut Parser, name: &str, span: Span) -> Parsed {
    in_parentheses(parser, |parser| {
        let args = parser.parse_comma_separated(Parser::parse_expr)?;
        let to = if parser.parse_keyword(Keyword::RETURNING) {
            parse_type(parser)?
        } else {
            DataType::Utf8
        };
        let cast = |name, value| function(name, span, [value, text(type_name(&to))]);
        let mut values = vec![cast("$TRY_CAST", function(name, span, args.clone()))];
        while let Some(choice) =
            parser.parse_one_of_keywords(&[Keyword::DEFAULT, Keyword::NULL, Keyword::ERROR])
        {
            let default = match choice {
                Keyword::DEFAULT => cast("$CAST", parser.parse_expr()?),
                Keyword::NULL => Expr::value(Value::Null),
                _ => {
                    return Err(ParserError::ParserError(
                        "ERROR ON EMPTY and ERROR ON ERROR are not supported".into(),
                    ));
                }
            };
            parser.expect_keyword(Keyword::ON)?;
            let case = format!(
                "$JSON_IS_{:?}",
                parser.expect_one_of_keywords(&[Keyword::EMPTY, Keyword::ERROR])?
            );
            values.push(function(
                "IF",
                span,
                [small(function(&case, span, args.clone()))?, default, Expr::value(Value::Null)],
            ));
        }
        Ok(if values.len() == 1 { values.remove(0) } else { function("COALESCE", span, values) })
    })
}

fn collection(parser: &mut Parser, name: &str, span: Span) -> Parsed {
    parser.expect_token(&Token::LBracket)?;
    let items = parser.parse_comma_separated(Parser::parse_expr)?;
    parser.expect_token(&Token::RBracket).map(|_| function(&format!("${name}"), span, items))
}

fn moment(parser: &mut Parser, name: &str, span: Span) -> Parsed {
    let value = parser.parse_literal_string()?;
    let data_type = match (name, value.split_once('.').map_or(0, |it| it.1.len())) {
        ("DATE", _) => DataType::Date32,
        ("TIME", _) => TIME,
        (_, 0) => DataType::Timestamp(TimeUnit::Second, None),
        (_, 1..=3) => DataType::Timestamp(TimeUnit::Millisecond, None),
        (_, 4..=6) => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ => DataType::Timestamp(TimeUnit::Nanosecond, None),
    };
    Ok(function("$CAST", span, [text(value), text(type_name(&data_type))]))
}

fn interval(parser: &mut Parser, _: &str, span: Span) -> Parsed {
    let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
    let token = parser.next_token();
    let value = match &token.token {
        Token::SingleQuotedString(value) | Token::Number(value, _) => format!("{sign}{value}"),
        _ => return parser.expected("the length of an interval", token),
    };
    let field = |parser: &mut Parser| {
        unit(parser).and_then(|unit| parser.parse_optional_precision().map(|_| unit))
    };
    let first = field(parser)?;
    let last = if parser.parse_keyword(Keyword::TO) { field(parser)? } else { first.clone() };
    Ok(function("$INTERVAL", span, [text(value), first, last]))
}

/// `SELECT * FROM table`.
pub(super) fn all_of(table: &datafusion_sql::sqlparser::ast::ObjectName) -> Parsed<Box<Query>> {
    let mut query = Parser::new(&Flink).try_with_sql("SELECT * FROM t")?.parse_query()?;
    _ = datafusion_sql::sqlparser::ast::visit_relations_mut(&mut query, |name| {
        name.clone_from(table);
        Break(())
    });
    Ok(query)
}

fn table_argument(parser: &mut Parser, _: &str, span: Span) -> Parsed {
    let query = match parser.peek_token_ref().token {
        Token::LParen => in_parentheses(parser, |it| it.parse_query())?,
        _ => all_of(&parser.parse_object_name(false)?)?,
    };
    let mut args = vec![Expr::Subquery(query)];
    if parser.parse_keywords(&[Keyword::PARTITION, Keyword::BY]) {
        loop {
            match parser.parse_expr()? {
                Expr::Tuple(columns) => args.extend(columns),
                column => args.push(column),
            }
            let [comma, next, after] = parser.peek_tokens_ref();
            if comma.token != Token::Comma
                || is_word(next, "DESCRIPTOR")
                || after.token == Token::RArrow
            {
                break;
            }
            parser.advance_token();
        }
    }
    Ok(function(TABLE_ARGUMENT, span, args))
}
