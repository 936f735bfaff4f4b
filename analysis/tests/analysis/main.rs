//! The analysis, on made-up traces whose truth is known.

mod bench;
mod clocks;
mod estimates;
mod hostile_files;
mod ledger;
mod live;
mod long_runs;
mod looping_programs;
mod model;
mod nonsense;
mod random_programs;
mod ranking;
mod rules_of_devices;
mod rules_of_order;
mod rules_of_transfer;
mod rules_of_waiting;
mod rules_of_work;
mod schedules;
mod steps;
mod thinning;
mod verdicts;
mod windows;
mod words;
