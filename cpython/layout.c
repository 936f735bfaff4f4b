// Prints the row of src/layout.rs for one version of CPython:
//
//   cc -I "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')" layout.c && ./a.out
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_runtime.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf("%s: %zu, ", #name, (size_t)(value))
#define AT(name, type, field) SHOW(name, offsetof(type, field))
#define PUBLISHED(name, field) AT(name, _Py_DebugOffsets, field)

int main(void) {
#if PY_MINOR_VERSION >= 13
    PUBLISHED(thread_id, thread_state.thread_id);
    PUBLISHED(thread_frame, thread_state.current_frame);
    PUBLISHED(frame_previous, interpreter_frame.previous);
    PUBLISHED(frame_code, interpreter_frame.executable);
    PUBLISHED(frame_instruction, interpreter_frame.instr_ptr);
    PUBLISHED(frame_owner, interpreter_frame.owner);
    PUBLISHED(code_name, code_object.qualname);
    PUBLISHED(code_file, code_object.filename);
    PUBLISHED(code_lines, code_object.linetable);
    PUBLISHED(code_first_line, code_object.firstlineno);
    PUBLISHED(code_instructions, code_object.co_code_adaptive);
    PUBLISHED(object_type, pyobject.ob_type);
    PUBLISHED(object_length, bytes_object.ob_size);
    PUBLISHED(bytes_data, bytes_object.ob_sval);
    PUBLISHED(text_state, unicode_object.state);
    PUBLISHED(text_ascii_data, unicode_object.asciiobject_size);
#if PY_MINOR_VERSION >= 14
    PUBLISHED(frame_copy, interpreter_frame.tlbc_index);
    PUBLISHED(code_copies, code_object.co_tlbc);
#endif
#else
    AT(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 11
    AT(thread_frame, PyThreadState, cframe);
    AT(cframe_frame, _PyCFrame, current_frame);
    AT(frame_previous, _PyInterpreterFrame, previous);
    AT(frame_code, _PyInterpreterFrame, f_code);
    AT(frame_instruction, _PyInterpreterFrame, prev_instr);
    AT(frame_owner, _PyInterpreterFrame, owner);
    AT(code_name, PyCodeObject, co_qualname);
    AT(code_instructions, PyCodeObject, co_code_adaptive);
#else
    AT(thread_frame, PyThreadState, frame);
    AT(frame_previous, PyFrameObject, f_back);
    AT(frame_code, PyFrameObject, f_code);
    AT(frame_instruction, PyFrameObject, f_lasti);
    AT(code_name, PyCodeObject, co_name);
#endif
    AT(code_file, PyCodeObject, co_filename);
#if PY_MINOR_VERSION >= 10
    AT(code_lines, PyCodeObject, co_linetable);
#else
    AT(code_lines, PyCodeObject, co_lnotab);
#endif
    AT(code_first_line, PyCodeObject, co_firstlineno);
    AT(object_type, PyObject, ob_type);
    AT(object_length, PyVarObject, ob_size);
    AT(bytes_data, PyBytesObject, ob_sval);
    AT(text_state, PyASCIIObject, state);
    SHOW(text_ascii_data, sizeof(PyASCIIObject));
#endif
    puts("");
}
