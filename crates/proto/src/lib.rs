//! The types generated from `proto/`, their conversions, and the settings every connection shares.

mod convert;
mod convert_readings;
pub mod net;

pub mod v1 {
    tonic::include_proto!("pampero.v1");
}
