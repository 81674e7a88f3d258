//! Digests, Base64, hexadecimal digits and URLs.

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::DataType::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion_functions::crypto;
use itertools::Itertools;
use sha1::{Digest, Sha1};
use url::{Url, form_urlencoded};

use super::strings::{Row, by_row};
use super::{Functions, call, shared};
use crate::error::{Result, invalid};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|it| format!("{it:02x}")).join("")
}

pub(super) fn add(all: &mut Functions) {
    all.add_typed("MD5", &[Utf8], 0, |args| {
        Ok(datafusion_expr::cast(crypto::md5().call(args), Utf8))
    });
    let digests = [
        ("SHA224", crypto::sha224()),
        ("SHA256", crypto::sha256()),
        ("SHA384", crypto::sha384()),
        ("SHA512", crypto::sha512()),
    ];
    for (name, digest) in digests {
        all.add_typed(name, &[Utf8], 0, move |args| {
            Ok(call("DIGITS", vec![digest.call(args)], Utf8, |it| {
                shared(StringArray::from_iter(
                    it[0].as_binary::<i32>().iter().map(|it| it.map(hex)),
                ))
            }))
        });
    }
    all.add("HEX", |args| match args {
        [value] if value.data_type.is_integer() => {
            Ok(Some(call("HEX", vec![value.to(&Int64)?], Utf8, |it| {
                by_row::<StringArray, _>(it, |it| Some(format!("{:X}", it.number(0)?)))
            })))
        }
        [value] => Ok(Some(call("HEX", vec![value.to(&Utf8)?], Utf8, |it| {
            by_row::<StringArray, _>(it, |it| Some(hex(it.text(0).as_bytes()).to_uppercase()))
        }))),
        _ => Ok(None),
    });
    let mut own = |name, count, optional, function: fn(Row) -> Option<String>| {
        all.add_kernel(name, (&vec![Utf8; count], optional, Utf8), move |it| {
            by_row::<StringArray, _>(it, function)
        });
    };
    own("SHA1", 1, 0, |it| Some(hex(&Sha1::digest(it.text(0)))));
    own("TO_BASE64", 1, 0, |it| Some(BASE64_STANDARD.encode(it.text(0))));
    own("URL_ENCODE", 1, 0, |it| {
        Some(form_urlencoded::byte_serialize(it.text(0).as_bytes()).collect())
    });
    own("URL_DECODE", 1, 0, |it| {
        let is_escape = |rest: &str| {
            rest.get(..2).is_some_and(|it| it.bytes().all(|it| it.is_ascii_hexdigit()))
        };
        let text =
            Some(it.text(0)).filter(|it| it.split('%').skip(1).all(is_escape))?.replace('+', " ");
        Some(percent_encoding::percent_decode_str(&text).decode_utf8_lossy().into_owned())
    });
    own("PARSE_URL", 3, 1, |it| part_of_url(it.text(0), it.text(1), it.optional_text(2)));
    all.add_kernel("FROM_BASE64", (&[Utf8], 0, Utf8), |it| {
        let decode = |text: &str| {
            let bytes = BASE64_STANDARD
                .decode(text)
                .map_err(|_| invalid(format_args!("{text:.60?} is not Base64")))?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        shared(
            it[0]
                .as_string::<i32>()
                .iter()
                .map(|it| it.map(decode).transpose())
                .collect::<Result<StringArray>>()?,
        )
    });
}

/// Java gives each part as it is written, where the `url` crate would tidy it. So that only says what is valid.
fn part_of_url(url: &str, part: &str, key: Option<&str>) -> Option<String> {
    let parsed = Url::parse(url).ok()?;
    let (rest, fragment) = url.split_once('#').map_or((url, None), |it| (it.0, Some(it.1)));
    let rest = rest.trim().split_once("://")?.1;
    let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (path, query) = file.split_once('?').map_or((file, None), |it| (it.0, Some(it.1)));
    let (user, host) =
        authority.rsplit_once('@').map_or((None, authority), |it| (Some(it.0), it.1));
    let found = match (part, key) {
        ("QUERY", Some(key)) => {
            query?.split('&').find_map(|it| it.strip_prefix(key)?.strip_prefix('='))?
        }
        (_, Some(_)) => return None,
        ("PROTOCOL", _) => parsed.scheme(),
        ("AUTHORITY", _) => authority,
        ("USERINFO", _) => user?,
        ("HOST", _) => {
            host.rsplit_once(':').filter(|it| !it.1.contains(']')).map_or(host, |it| it.0)
        }
        ("FILE", _) => file,
        ("PATH", _) => path,
        ("QUERY", _) => query?,
        ("REF", _) => fragment?,
        _ => return None,
    };
    Some(found.to_owned())
}
