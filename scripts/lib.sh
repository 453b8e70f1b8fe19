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
    docker) echo docker.io ;;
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
    protoc) echo protobuf-compiler ;;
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

# Debian's etcd package starts a system-wide etcd. The tests start their own, so it is only unpacked.
unpack_etcd() {
    local scratch
    scratch=$(mktemp -d)
    (cd "$scratch" && apt-get download -qq etcd-server 2>/dev/null && dpkg-deb -x etcd-server_*.deb .) ||
        die "cannot download etcd-server; install etcd 3.4 or later, and try again"
    mkdir -p "$target/tools"
    mv "$scratch/usr/bin/etcd" "$target/tools/"
    rm -rf "$scratch"
}

# Debian has no SeaweedFS, which serves S3 to the tests.
install_weed() {
    command -v micromamba >/dev/null ||
        die "missing: weed. Install SeaweedFS, or micromamba so that it can be taken from conda-forge"
    say "installing SeaweedFS from conda-forge into $target/tools"
    micromamba create -q -y -p "$target/tools/seaweedfs" -c conda-forge seaweedfs >&2
    ln -sf seaweedfs/bin/weed "$target/tools/weed"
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
        if [[ $command == weed ]]; then
            install_weed
            continue
        fi
        missing+=("$command")
        [[ $command == etcd ]] || packages+=("$(debian_package "$command")")
    done
    ((${#missing[@]})) || return 0
    command -v apt-get >/dev/null || die "missing: ${missing[*]}. Install them and try again. protoc is in the" \
        "package protobuf-compiler (Fedora) or protobuf (Homebrew, Arch), etcd in etcd, cc in gcc or Xcode's" \
        "command line tools, initdb in postgresql, NAME.pc in NAME's development package, and javac in a JDK 17."
    ((EUID == 0)) || command -v sudo >/dev/null || die "missing: ${missing[*]}. Run this once as root to install them."

    ((${#packages[@]} == 0)) || say "installing with apt-get: ${packages[*]}"
    [[ " ${missing[*]} " != *" etcd "* ]] || say "unpacking etcd from the package etcd-server into $target/tools"
    as_root apt-get update -qq >&2
    ((${#packages[@]} == 0)) ||
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}" >&2
    [[ " ${missing[*]} " != *" etcd "* ]] || unpack_etcd
    find_programs
}
