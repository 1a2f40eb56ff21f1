//! Users' files give their own values, or a refusal that says where and what to do.

mod columnar;
mod conformance;
mod delimited;
mod json;
mod packed;
mod round_trips;
mod spreadsheets;
mod surveys;
mod uploads;
