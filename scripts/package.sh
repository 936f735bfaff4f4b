#!/usr/bin/env bash
# Builds a .deb and a tarball.
#
#   scripts/package.sh [--binary FILE] [--out FOLDER]
#
# --binary packs a clscope that is already built. The packages go to dist/ unless --out is given.
set -euo pipefail
umask 022
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=scripts/apt.sh
source "$root/scripts/apt.sh"
binary='' out=$root/dist

while (($#)); do
    case $1 in
    --binary) binary=${2:?--binary needs a file} ;;
    --out) out=${2:?--out needs a folder} ;;
    *)
        echo "usage: $0 [--binary FILE] [--out FOLDER]" >&2
        exit 2
        ;;
    esac
    shift 2
done

if [[ -z $binary ]]; then
    cargo build --release --locked --manifest-path "$root/cli/Cargo.toml" --target-dir "$root/target"
    binary=$root/target/release/clscope
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"
prefix=$stage/usr
share=$prefix/share
clscope=$prefix/bin/clscope

install -D --strip "$binary" "$clscope"
version=$("$clscope" --version | cut -d' ' -f2)

data() { install -D --mode=644 "$1" "$share/$2"; }
data "$root/packaging/clscope.desktop" applications/clscope.desktop
data "$root/packaging/clscope.xml" mime/packages/clscope.xml
data "$root/packaging/clscope.svg" icons/hicolor/scalable/apps/clscope.svg
"$clscope" completions bash | data /dev/stdin bash-completion/completions/clscope
"$clscope" completions fish | data /dev/stdin fish/vendor_completions.d/clscope.fish
"$clscope" completions zsh | data /dev/stdin zsh/vendor-completions/_clscope
python3 "$root/scripts/notices.py" | data /dev/stdin doc/clscope/copyright
# With the licences that the README links to.
(cd "$root" && cp --recursive --parents --no-preserve=mode README.md docs LICENSE-* chart/LICENSE-* "$share/doc/clscope/")
"$clscope" man-pages "$share/man/man1"
gzip -9 --no-name "$share"/man/man1/*.1

mkdir -p "$out"
name=clscope-$version-$(uname -m)-linux
tar --create --gzip --owner=0 --group=0 --sort=name --transform="s/^usr/$name/" \
    --directory="$stage" --file="$out/$name.tar.gz" --force-local usr
echo "$out/$name.tar.gz"

if ! command -v dpkg-deb >/dev/null; then
    echo "No .deb was built, because dpkg-deb is missing." >&2
    exit 0
fi

# Searching the whole file also finds what the embedded interposer needs.
glibc=$(grep --text --only-matching 'GLIBC_2\.[0-9]*' "$clscope" | sort --version-sort | tail -n 1)
architecture=$(dpkg --print-architecture)
install -D --mode=644 /dev/stdin "$stage/DEBIAN/control" <<CONTROL
Package: clscope
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The clscope project} <${DEBEMAIL:-clscope@localhost}>
Section: devel
Priority: optional
Installed-Size: $(du --summarize --apparent-size --block-size=1K "$prefix" | cut -f1)
Depends: libc6 (>= ${glibc#GLIBC_}), libgcc-s1
Recommends: $(printf '%s, ' "${WINDOW_LIBRARIES[@]}")ocl-icd-libopencl1 | libopencl1
Suggests: pocl-opencl-icd | opencl-icd
Description: profiler and timeline viewer for multi-queue OpenCL programs
 Records an unmodified OpenCL program, shows what each device did and when,
 and says what to change and how much time that should save.
CONTROL
deb=$out/clscope_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build "$stage" "$deb" >/dev/null
echo "$deb"
