# shellcheck shell=bash
# Sourced by the other scripts.

# What the viewer opens at run time.
WINDOW_LIBRARIES=(
    libgl1 libegl1 libglx-mesa0 libgl1-mesa-dri libx11-xcb1 libxkbcommon-x11-0 libxcursor1 libxi6
)

# Installs those of the named Debian packages that are missing, and says which.
install_missing() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here, so these packages, or their like, are taken to be installed: $*" >&2
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing with apt-get: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    # One unreachable repository should not stop packages that come from the others.
    "${as_root[@]}" apt-get update --quiet=2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --quiet=2 --no-install-recommends "${missing[@]}"
}

install_compiler() {
    if ! command -v cargo >/dev/null; then
        echo "Rust is missing: install it from https://rustup.rs, and run this again." >&2
        exit 1
    fi
    install_missing gcc libc6-dev
}

install_opencl() {
    install_missing ocl-icd-libopencl1 pocl-opencl-icd
}

install_window_libraries() {
    install_missing "${WINDOW_LIBRARIES[@]}"
}
