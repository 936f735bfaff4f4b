//! The names of OpenCL's error codes.

use clscope_format::Call;

/// The error code in a call's result. A failed `clSVMAlloc` has none.
pub fn error_code(result: i32) -> Option<i32> {
    (result != Call::RETURNED_NULL).then_some(result)
}

/// `CL_INVALID_VALUE (-30)`, or `NULL` where there is no code.
pub fn result_label(result: i32) -> String {
    match error_code(result) {
        Some(code) => format!("{} ({code})", error_name(code)),
        None => error_name(result).into(),
    }
}

/// A call's result, from what its trace holds. Early recorders made up a code for `clSVMAlloc`.
pub(super) fn true_result(function: &str, recorded: i32) -> i32 {
    if recorded != 0 && matches!(function, "clSVMAlloc" | "clSVMAllocARM") {
        Call::RETURNED_NULL
    } else {
        recorded
    }
}

pub fn error_name(code: i32) -> &'static str {
    match code {
        Call::RETURNED_NULL => "NULL",
        // The library lacks these.
        -1002 => "CL_INVALID_D3D10_DEVICE_KHR",
        -1003 => "CL_INVALID_D3D10_RESOURCE_KHR",
        -1004 => "CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR",
        -1005 => "CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR",
        -1098 => "CL_INVALID_VA_API_MEDIA_ADAPTER_INTEL",
        -1099 => "CL_INVALID_VA_API_MEDIA_SURFACE_INTEL",
        -1100 => "CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL",
        -1101 => "CL_VA_API_MEDIA_SURFACE_NOT_ACQUIRED_INTEL",
        -1106 => "CL_PIPE_FULL_INTEL",
        -1107 => "CL_PIPE_EMPTY_INTEL",
        _ => cl3::error_codes::error_text(code),
    }
}

#[test]
fn the_codes_of_extensions_have_names() {
    assert_eq!(error_name(-1100), "CL_VA_API_MEDIA_SURFACE_ALREADY_ACQUIRED_INTEL");
    assert_eq!(error_name(-1127), "CL_PAGE_FAULT_IMG");
}
