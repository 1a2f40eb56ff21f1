//! Tests of the engine as a whole.

mod destroying;
mod files;
mod fuzz;
mod limits;
mod providers;
mod recorded;
mod scripts;
mod site;
mod tables;

use site::Site;
