// The entry points of a layer. The file that includes this defines `change_table`.
#pragma once
#include "harness.h"

#include <CL/cl_layer.h>

static cl_icd_dispatch below, table;

static void change_table(void);

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size_out) *size_out = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *target,
                                 cl_uint *entries_out, const cl_icd_dispatch **table_out,
                                 const void *properties) {
    table = below = *target;
    change_table();
    *entries_out = sizeof table / sizeof(void *), *table_out = &table;
    return CL_SUCCESS;
}

// The dynamic linker binds this call to a preloaded library, if one has a function of that name.
cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_out,
                   const cl_icd_dispatch **table_out) {
    return clInitLayerWithProperties(entries, target, entries_out, table_out, NULL);
}
