//! Decides where executors run, in two steps: `partition` splits a topology into shares, and
//! `homes` finds each share a home among the `vacancies`.

mod homes;
mod partition;
mod vacancies;

pub use homes::{Plan, Tenant, plan};
pub use partition::{crossing, partition};
pub use vacancies::{Vacancy, Welcome};
