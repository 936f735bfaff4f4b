//! What the environment asks the recorder to do.

use std::env;
use std::str::FromStr;
use std::sync::OnceLock;

use clscope_format::journal::{self, Folder};
use clscope_format::privacy::Key;
use clscope_format::{JobRank, RecordedPart};

pub struct Settings {
    pub folder: Folder,
    pub key: Key,
    pub keeps_arguments: bool,
    pub sample_every: u32,
    /// The share by which the program may be slowed down.
    pub budget: Option<f64>,
    /// `None` for the whole run.
    pub part: Option<RecordedPart>,
    pub stacks: bool,
    pub contents: bool,
    pub host: bool,
}

impl Settings {
    /// `None` where nobody asked for a recording.
    pub fn get() -> Option<&'static Self> {
        static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
        SETTINGS.get_or_init(Self::from_environment).as_ref()
    }

    /// Whether anything is asked for that a budget leaves to deep stretches.
    pub fn has_deep_work(&self) -> bool {
        self.stacks || self.contents
    }

    fn from_environment() -> Option<Self> {
        let budget =
            positive::<f64>(journal::BUDGET_VARIABLE).filter(|percent| percent.is_finite());
        let delay_ns = positive(journal::DELAY_VARIABLE);
        let duration_ns = positive(journal::DURATION_VARIABLE);
        let part = RecordedPart { delay_ns: delay_ns.unwrap_or(0), duration_ns };
        let number = |name| env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
        let key = env::var(journal::KEY_VARIABLE).ok().and_then(|text| text.parse().ok());
        Some(Self {
            folder: Folder::new(std::path::absolute(env::var_os(journal::FOLDER_VARIABLE)?).ok()?),
            key: key.unwrap_or_else(Key::random),
            keeps_arguments: number(journal::KEEP_ARGUMENTS_VARIABLE) != 0,
            sample_every: if budget.is_some() { 1 } else { number(journal::SAMPLE_VARIABLE) },
            budget: budget.map(|percent| percent / 100.0),
            part: delay_ns.or(duration_ns).map(|_| part),
            stacks: number(journal::STACKS_VARIABLE) != 0,
            contents: number(journal::CONTENTS_VARIABLE) != 0,
            host: number(journal::HOST_VARIABLE) != 0,
        })
    }
}

fn positive<T: FromStr + Default + PartialOrd>(name: &str) -> Option<T> {
    env::var(name).ok()?.trim().parse().ok().filter(|value| *value > T::default())
}

/// Runs when the library is loaded: a program may clear its environment before it uses OpenCL.
#[used]
#[unsafe(link_section = ".init_array")]
static READ_SETTINGS: extern "C" fn() = {
    extern "C" fn read_settings() {
        Settings::get();
    }
    read_settings
};

/// As Open MPI, MPICH and Intel MPI, any PMIx launcher, or Slurm numbered this process.
pub fn job_rank() -> Option<JobRank> {
    let names = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
    names.into_iter().find_map(|name| env::var(name).ok()?.parse().ok()).map(JobRank)
}
