//! Flink's spelling of types, which sqlparser has only in part.

use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion_sql::sqlparser::keywords::Keyword;
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::Token;

use super::dialect::Flink;
use crate::values::{TIME, list_of, map_of};

const MAX_DEPTH: usize = 20;

/// Reads what [`type_name`](crate::values::type_name) writes.
pub(crate) fn parse_type_name(name: &str) -> crate::error::Result<DataType> {
    Ok(parse_type(&mut Parser::new(&Flink).try_with_sql(&name.replace(">>", "> > "))?)?)
}

pub(super) fn parse_type(parser: &mut Parser) -> Result<DataType, ParserError> {
    nested_type(parser, 0)
}

fn nested_type(parser: &mut Parser, depth: usize) -> Result<DataType, ParserError> {
    let token = parser.peek_token();
    let name = parser.parse_identifier()?.value.to_uppercase();
    if depth > MAX_DEPTH {
        return parser.expected(&format!("a type that is nested at most {MAX_DEPTH} deep"), token);
    }
    let mut numbers = Vec::new();
    if name != "ROW" && parser.consume_token(&Token::LParen) {
        numbers = parser.parse_comma_separated(Parser::parse_literal_uint)?;
        parser.expect_token(&Token::RParen)?;
    }
    let inner = |parser: &mut Parser| nested_type(parser, depth + 1);
    let mut data_type = match (&*name, &numbers[..]) {
        ("BOOLEAN", []) => DataType::Boolean,
        ("TINYINT", []) => DataType::Int8,
        ("SMALLINT", []) => DataType::Int16,
        ("INT" | "INTEGER", []) => DataType::Int32,
        ("BIGINT", []) => DataType::Int64,
        ("FLOAT", []) => DataType::Float32,
        ("DOUBLE", []) => {
            _ = parser.parse_keyword(Keyword::PRECISION);
            DataType::Float64
        }
        ("DECIMAL" | "DEC" | "NUMERIC", []) => DataType::Decimal128(10, 0),
        ("DECIMAL" | "DEC" | "NUMERIC", &[precision @ 1..=38]) => {
            DataType::Decimal128(precision as u8, 0)
        }
        ("DECIMAL" | "DEC" | "NUMERIC", &[precision @ 1..=38, scale]) if scale <= precision => {
            DataType::Decimal128(precision as u8, scale as i8)
        }
        ("STRING", []) | ("VARCHAR" | "CHAR", [] | [_]) => DataType::Utf8,
        ("BYTES", []) | ("VARBINARY" | "BINARY", [] | [_]) => DataType::Binary,
        ("DATE", []) => DataType::Date32,
        ("TIME", [] | [0..=9]) => TIME,
        ("TIMESTAMP" | "TIMESTAMP_LTZ", [] | [0..=9]) => {
            _ = parser.parse_keywords(&[
                Keyword::WITH,
                Keyword::LOCAL,
                Keyword::TIME,
                Keyword::ZONE,
            ]) || parser.parse_keywords(&[Keyword::WITHOUT, Keyword::TIME, Keyword::ZONE]);
            let units = [
                TimeUnit::Second,
                TimeUnit::Millisecond,
                TimeUnit::Microsecond,
                TimeUnit::Nanosecond,
            ];
            DataType::Timestamp(units[numbers.first().unwrap_or(&6).div_ceil(3) as usize], None)
        }
        ("ARRAY", []) => list_of(enclosed(parser, inner)?),
        ("MAP", []) => enclosed(parser, |parser| {
            Ok(map_of(
                inner(parser)?,
                parser.expect_token(&Token::Comma).and_then(|_| inner(parser))?,
            ))
        })?,
        ("ROW", []) => {
            let field = |parser: &mut Parser| {
                let field = Field::new(parser.parse_identifier()?.value, inner(parser)?, true);
                _ = parser.maybe_parse(|it| {
                    it.expect_keyword(Keyword::COMMENT).and_then(|_| it.parse_literal_string())
                })?;
                Ok(field)
            };
            DataType::Struct(enclosed(parser, |parser| parser.parse_comma_separated(field))?.into())
        }
        _ => {
            return parser.expected(
                "a type, such as INT, BIGINT, DOUBLE, DECIMAL(10, 2), STRING, DATE or TIMESTAMP(3)",
                token,
            );
        }
    };
    if parser.parse_keyword(Keyword::ARRAY) {
        data_type = list_of(data_type);
    }
    if depth > 0 {
        _ = parser.parse_keywords(&[Keyword::NOT, Keyword::NULL])
            || parser.parse_keyword(Keyword::NULL);
    }
    Ok(data_type)
}

fn enclosed<T>(
    parser: &mut Parser,
    inner: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Result<T, ParserError> {
    let close = if parser.consume_token(&Token::LParen) {
        Token::RParen
    } else {
        parser.expect_token(&Token::Lt).map(|_| Token::Gt)?
    };
    let inner = inner(parser)?;
    parser.expect_token(&close).map(|_| inner)
}
