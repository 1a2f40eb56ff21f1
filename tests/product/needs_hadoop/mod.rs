//! The product on a real HDFS and YARN.

mod crashes;
mod doctor;
mod embedded;
mod habits;
mod jobs;
mod kerberos;
mod open_files;
mod outages;
mod pipelines;
mod scripts;
pub mod site;
pub mod variant;
