//! The ways in, and the rule that a call is recorded once however many of them it passes.
//!
//! | the program                        | arrives through                    |
//! | ---------------------------------- | ---------------------------------- |
//! | is linked to a loader              | an exported symbol ([`linked`])    |
//! | opens a loader with `dlopen`       | our `dlsym` ([`dlsym`])            |
//! | does neither, or has no preload    | the loader's layers ([`layer`])    |
//! | asks for an extension function     | `hooks::extension`                 |

mod direct;
mod dispatch;
mod dlsym;
mod layer;
mod linked;
mod lookup;
mod nvtx;
mod preload;
mod stubs;
