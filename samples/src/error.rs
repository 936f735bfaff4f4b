//! Why a sample could not finish.

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no OpenCL device was found")]
    NoDevice,
    #[error("this sample needs {0}")]
    Needs(&'static str),
    #[error("{call} failed with error {code}")]
    Call { call: &'static str, code: i32 },
    #[error("the kernels did not build:\n{log}")]
    Build { log: String },
    #[error("the result is wrong")]
    WrongResult,
}
