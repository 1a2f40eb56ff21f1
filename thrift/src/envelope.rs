//! The argument and result structs that Thrift wraps around every call.

use howdah_common::{Error, Kind, Result};
use thrift::{
    ProtocolErrorKind, new_protocol_error,
    protocol::{
        TFieldIdentifier, TInputProtocol, TOutputProtocol, TSerializable, TStructIdentifier, TType,
    },
};

use crate::{
    framing::malformed,
    idl::{Fault, ServiceFailure},
};

pub const CREDENTIALS: i16 = 1;
pub const REQUEST: i16 = 2;
pub const SUCCESS: i16 = 0;

pub type Writer<'a> = &'a dyn Fn(&mut dyn TOutputProtocol) -> thrift::Result<()>;

/// Writes a struct whose fields are all structs.
pub fn write(out: &mut dyn TOutputProtocol, fields: &[(i16, Writer<'_>)]) -> thrift::Result<()> {
    out.write_struct_begin(&TStructIdentifier::new("envelope"))?;
    for (id, write_value) in fields {
        out.write_field_begin(&TFieldIdentifier::new("field", TType::Struct, *id))?;
        write_value(out)?;
        out.write_field_end()?;
    }
    out.write_field_stop()?;
    out.write_struct_end()
}

/// Moves to the value of the first struct field whose id is `wanted`, and returns that id.
pub fn seek(
    input: &mut dyn TInputProtocol,
    wanted: impl Fn(i16) -> bool,
) -> thrift::Result<Option<i16>> {
    input.read_struct_begin()?;
    loop {
        let field = input.read_field_begin()?;
        match (field.field_type, field.id) {
            (TType::Stop, _) => return Ok(None),
            (TType::Struct, Some(id)) if wanted(id) => return Ok(Some(id)),
            (other, _) => input.skip(other)?,
        }
        input.read_field_end()?;
    }
}

pub fn write_error(out: &mut dyn TOutputProtocol, error: Error) -> thrift::Result<()> {
    // The ids of the IDL's `throws` list. All five exceptions have the same fields.
    let id = match error.kind {
        Kind::Unauthenticated | Kind::PermissionDenied => 1,
        Kind::NotFound => 2,
        Kind::AlreadyExists
        | Kind::NotEmpty
        | Kind::NotADirectory
        | Kind::IsADirectory
        | Kind::Conflict => 3,
        Kind::InvalidArgument | Kind::Unsupported | Kind::LimitExceeded => 4,
        _ => 5,
    };
    let exception = ServiceFailure { fault: Fault::from(error) };
    write(out, &[(id, &|out| exception.write_to_out_protocol(out))])
}

/// The method's result, or the exception that it threw.
pub fn read_result<T: TSerializable>(input: &mut dyn TInputProtocol) -> Result<T> {
    match seek(input, |_| true).map_err(malformed)? {
        Some(SUCCESS) => T::read_from_in_protocol(input).map_err(malformed),
        Some(_) => {
            Err(ServiceFailure::read_from_in_protocol(input).map_err(malformed)?.fault.into())
        }
        None => {
            Err(malformed(new_protocol_error(ProtocolErrorKind::InvalidData, "the reply is empty")))
        }
    }
}
