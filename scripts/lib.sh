# shellcheck shell=bash
# Sourced by the scripts: moves to the repository's root, and installs what they lack.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# shellcheck disable=SC2034 # used by the scripts that source this
target=${CARGO_TARGET_DIR:-$PWD/target}

say() { echo "==> $*" >&2; }

die() {
    echo "error: $*" >&2
    exit 1
}

debian_package() {
    case $1 in
    cc | c++ | make) echo build-essential ;;
    certutil) echo libnss3-tools ;;
    docker) echo docker.io ;;
    dpkg-shlibdeps) echo dpkg-dev ;;
    etcd) echo etcd-server ;;
    etcdctl) echo etcd-client ;;
    initdb) echo postgresql ;;
    ip) echo iproute2 ;;
    javac) echo default-jdk-headless ;;
    mosquitto_pub) echo mosquitto-clients ;;
    nft) echo nftables ;;
    node) echo nodejs ;;
    openssl.pc) echo libssl-dev ;;
    pip3) echo python3-pip ;;
    promtool) echo prometheus ;;
    protoc) echo protobuf-compiler libprotobuf-dev ;;
    ps) echo procps ;;
    unshare) echo util-linux ;;
    venv.py) echo python3-venv ;;
    zlib.pc) echo zlib1g-dev ;;
    *) echo "$1" ;;
    esac
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Debian's packages of these start system-wide services. The tests start their own, so they are only unpacked.
is_unpacked() { [[ $1 == etcd || $1 == prometheus || $1 == promtool ]]; }

unpack() {
    local scratch package
    scratch=$(mktemp -d) package=$(debian_package "$1")
    say "unpacking $1 from the package $package into $target/tools"
    (cd "$scratch" && apt-get download -qq "$package" 2>/dev/null && dpkg-deb -x "$package"_*.deb .) ||
        die "cannot download $package; install $1, and try again"
    mkdir -p "$target/tools"
    mv "$scratch/usr/bin/$1" "$target/tools/"
    rm -rf "$scratch"
}

# For what Debian lacks: SeaweedFS, which serves S3 to the tests, and some linters.
conda_package() {
    case $1 in
    actionlint) echo actionlint=1.7 ;;
    biome) echo biome=2.4 ;;
    cargo-deny) echo cargo-deny=0.19 ;;
    cargo-machete) echo cargo-machete=0.9 ;;
    weed) echo seaweedfs ;;
    esac
}

install_from_conda() {
    local package said
    package=$(conda_package "$1")
    command -v micromamba >/dev/null ||
        die "missing: $1. Install it, or micromamba so that it can be taken from conda-forge"
    say "installing $package from conda-forge into $target/tools"
    # Not `-q`, which hides errors too.
    said=$(micromamba create -y -p "$target/tools/conda-$1" -c conda-forge "$package" 2>&1) ||
        die "cannot install $package: $said"
    ln -sf "conda-$1/bin/$1" "$target/tools/$1"
}

# Playwright drives Debian's Chromium, so it downloads no browser of its own.
install_playwright() {
    local folder=$target/tools/playwright
    [[ ! -f $folder/ready ]] || return 0
    need python3 venv.py
    say "installing Playwright into $folder"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install -q 'playwright==1.66.*' >&2
    touch "$folder/ready"
}

install_python_tools() {
    local folder=$target/tools/python
    [[ ! -d $folder/google-stubs ]] || return 0
    need python3 pip3
    say "installing ruff, mypy and protobuf into $folder"
    pip3 install -q --upgrade --target "$folder" 'ruff==0.17.*' 'mypy==2.5.*' 'protobuf==7.*' 'types-protobuf==7.*'
}

# Storm's Python clients, in a virtualenv and as wheels, so that no test needs a package index.
install_storm_clients() {
    local folder=$target/tools/storm-clients
    [[ ! -f $folder/ready ]] || return 0
    need python3 venv.py
    say "installing pystorm and streamparse into $folder"
    local packages=(pystorm==3.1.4 streamparse==5.0.1 'setuptools<81')
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install -q wheel >&2
    "$folder/bin/pip" wheel -q --wheel-dir "$folder/wheels" "${packages[@]}" >&2
    "$folder/bin/pip" install -q --no-index --find-links "$folder/wheels" "${packages[@]}" >&2
    touch "$folder/ready"
}

is_installed() {
    case $1 in
    *.pc) pkg-config --exists "${1%.pc}" 2>/dev/null ;;
    venv.py) python3 -c 'import ensurepip, venv' 2>/dev/null ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

# Debian keeps PostgreSQL's server off the path.
find_programs() {
    local folder
    for folder in /usr/sbin "$target/tools" /usr/lib/postgresql/*/bin; do
        [[ :$PATH: == *:$folder:* ]] || PATH=$PATH:$folder
    done
}

# need COMMAND...: installs those that are missing, saying so first. `cc` brings what librdkafka's build needs.
need() {
    local command missing=() packages=()
    find_programs
    [[ " $* " != *" cc "* ]] || set -- "$@" c++ make pkg-config openssl.pc zlib.pc
    command -v cargo >/dev/null || die "cargo is missing; install Rust from https://rustup.rs"
    for command in "$@"; do
        is_installed "$command" && continue
        if [[ -n $(conda_package "$command") ]]; then
            install_from_conda "$command"
            continue
        fi
        missing+=("$command")
        # shellcheck disable=SC2207 # a command may need several packages
        is_unpacked "$command" || packages+=($(debian_package "$command"))
    done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || die "missing: ${missing[*]}. Install them and try again. protoc is in the" \
        "package protobuf-compiler (Fedora) or protobuf (Homebrew, Arch), etcd in etcd, cc in gcc or Xcode's" \
        "command line tools, initdb in postgresql, NAME.pc in NAME's development package, and javac in a JDK 17."
    ((EUID == 0)) || command -v sudo >/dev/null || die "missing: ${missing[*]}. Run this once as root to install them."

    ((${#packages[@]} == 0)) || say "installing with apt-get: ${packages[*]}"
    as_root apt-get update -qq >&2
    ((${#packages[@]} == 0)) ||
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >&2
    for command in "${missing[@]}"; do
        if is_unpacked "$command"; then unpack "$command"; fi
    done
    find_programs
}

need_for_tests() {
    need cc protoc etcd ps weed initdb kcat mosquitto mosquitto_pub redis-server curl node \
        chromium certutil prometheus promtool
    install_storm_clients
    install_playwright
}

# Not `--all-targets`, which builds tests even for the targets that say they have none.
# CI sets IS_BUILT once it has built, so that no stage waits for the lock that clippy holds.
build_for_tests() {
    [[ -n ${IS_BUILT:-} ]] || cargo build --locked --workspace --bins --examples --tests
}

# Builds what the benchmarks run, and writes word count's corpus. Their files go to a disk, which /tmp may not be.
prepare_benchmarks() {
    say "building"
    cargo build --locked --release -p pampero-bench -p pampero-cli -p pampero-sim \
        --bin pampero-bench --bin pampero --bin pampero-crowd
    mkdir -p "$target/bench"
    python3 scripts/peers/gen_corpus.py >"$target/bench/corpus.txt"
    export TMPDIR=$target/bench
}
