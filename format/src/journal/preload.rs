//! The order of the libraries in `LD_PRELOAD`.

/// A whole OpenCL in one library, which passes no call on. Oclgrind's launcher preloads it.
const OCLGRIND_RUNTIME: &[u8] = b"liboclgrind-rt";

/// The list with Oclgrind's runtime last, so that calls reach the interposer first. `None` where the
/// list does not name it.
pub fn with_runtime_last(preload: &[u8]) -> Option<Vec<u8>> {
    let is_runtime = |path: &&[u8]| {
        path.rsplit(|&byte| byte == b'/')
            .next()
            .is_some_and(|name| name.starts_with(OCLGRIND_RUNTIME))
    };
    let entries = preload.split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty());
    let (runtimes, others): (Vec<_>, Vec<_>) = entries.partition(is_runtime);
    (!runtimes.is_empty()).then(|| [others, runtimes].concat().join(&b':'))
}
