# shellcheck shell=bash disable=SC2034 # the scripts that source this use its variables
# What the scripts share: installing missing packages, and building. Sourcing this file moves to
# the top of the project.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly build_packages=(gcc libc6-dev make cmake libcjson-dev zlib1g-dev)
readonly test_packages=("${build_packages[@]}" libcunit1-dev binutils)
readonly format_packages=(libjpeg-dev libpng-dev libzip-dev libdlpack-dev)
readonly opencl_packages=(opencl-c-headers libclblast-dev)
readonly packaged_data=/usr/share/datasets/fashion-mnist
core_count=$(getconf _NPROCESSORS_ONLN)

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

has_program() {
    command -v "$1" >/dev/null
}

# Looks where CMake and the compiler do, so that a library need not come from a package.
has_header() {
    local prefix prefixes
    IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:/usr/local:/usr"
    for prefix in "${prefixes[@]}"; do
        [[ -f $prefix/include/$1 ]] && return
    done
    "${CC:-cc}" -E - <<<"#include <$1>" &>/dev/null
}

# Whether what a Debian package brings is here already. Most are named after their program.
is_present() {
    case $1 in
    gcc) has_program cc || [[ -n ${CC:-} ]] ;;
    make) has_program make || [[ -n ${CMAKE_GENERATOR:-} ]] ;;
    binutils) has_program nm ;;
    libc6-dev) has_header stdio.h ;;
    libcjson-dev) has_header cjson/cJSON.h ;;
    libcunit1-dev) has_header CUnit/CUnit.h ;;
    libjpeg-dev) has_header jpeglib.h ;;
    libpng-dev) has_header png.h ;;
    libzip-dev) has_header zip.h ;;
    libdlpack-dev) has_header dlpack/dlpack.h ;;
    zlib1g-dev) has_header zlib.h ;;
    opencl-c-headers) has_header CL/cl.h ;;
    libclblast-dev) has_header clblast_c.h ;;
    pocl-opencl-icd) [[ -f /etc/OpenCL/vendors/pocl.icd ]] ;;
    gcc-aarch64-linux-gnu) has_program aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) [[ -f /usr/aarch64-linux-gnu/include/stdio.h ]] ;;
    gcc-mingw-w64-x86-64-posix) has_program x86_64-w64-mingw32-gcc-posix ;;
    libz-mingw-w64-dev) [[ -f /usr/x86_64-w64-mingw32/include/zlib.h ]] ;;
    openmpi-bin) has_program mpirun ;;
    libopenmpi-dev) [[ -f $(mpicc --showme:incdirs 2>/dev/null | cut -d ' ' -f 1)/mpi.h ]] ;;
    dpkg-dev) has_program dpkg-shlibdeps ;;
    qemu-user) has_program qemu-aarch64 ;;
    locales) [[ -f /usr/share/i18n/locales/de_DE ]] ;;
    libclang-rt-dev) clang -fsanitize=address -x c - -o /dev/null <<<'int main(void) {}' &>/dev/null ;;
    python3-venv) python3 -c 'import ensurepip' &>/dev/null ;;
    dataset-fashion-mnist) [[ -d $packaged_data ]] ;;
    *) has_program "$1" ;;
    esac
}

install_missing() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        is_present "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Missing packages: ${missing[*]}"
    has_program apt-get ||
        fail "There is no apt-get here. Install this system's equivalents, then run this again." \
            "For libraries in an unusual place, set CMAKE_PREFIX_PATH."
    if ((EUID != 0)); then
        has_program sudo ||
            fail "There is no sudo here. Run this as root, then try again:" \
                "  apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing them with apt-get."
    # One broken source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || echo "Not all package lists could be updated." >&2
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" ||
        fail "apt-get could not install: ${missing[*]}"
}

install_optional() {
    (install_missing "$@") || echo "Going on without them." >&2
}

# Prints the first Python that has PyTorch, or fails.
python_with_torch() {
    local python
    for python in python3 ~/torch/bin/python; do
        if "$python" -c 'import safetensors, torch, torchvision' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

# build FOLDER [CMAKE_OPTION...]
build() {
    cmake -B "$@"
    cmake --build "$1" --parallel "$core_count"
}

# in_parts COMMAND... shares the tests that it runs among the cores.
in_parts() {
    seq 0 $((core_count - 1)) | xargs -P "$core_count" -I PART "$@" --part=PART/"$core_count"
}

# run_steps PREFIX NAME... calls each function PREFIX_NAME, and fails at the end if any has.
run_steps() {
    local prefix=$1 name start status failed=()
    shift
    for name; do
        declare -F "${prefix}_$name" >/dev/null || fail "$prefix has no step \"$name\"."
    done
    for name; do
        echo "== $prefix: $name"
        start=$SECONDS
        set +e # and not `||`, under which the step itself would run on after a failure
        (
            set -e
            "${prefix}_$name"
        )
        status=$?
        set -e
        ((status == 0)) || failed+=("$name")
        echo "== $prefix: $name ended with status $status after $((SECONDS - start)) s"
    done
    ((${#failed[@]} == 0)) || fail "== $prefix failed in: ${failed[*]}"
}
