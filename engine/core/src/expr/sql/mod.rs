//! SQL expressions.

use super::{Expr, Fields};
use crate::batch::Kind;

/// Compiles the SQL expression `text`, or says what is wrong with it.
///
/// The result has the kind `wanted`. With `None` it has its natural kind, which for a bare field
/// of the input is [`Kind::Json`].
pub fn compile(text: &str, wanted: Option<Kind>, fields: &mut dyn Fields) -> Result<Expr, String> {
    let kind = wanted.unwrap_or(Kind::Json);
    Ok(fields.get(text, if kind == Kind::Flag { Kind::Number } else { kind })?.cast(kind, text))
}
