# shellcheck shell=bash
# Installs what a command lacks, and says so: Debian packages with apt-get, and Python packages into
# a virtual environment under $cache. BONSAI_OFFLINE=1 installs nothing.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Root's home is closed to the user that runs the server, who must read a downloaded PostgreSQL.
if [[ ${BONSAI_CACHE:-} ]]; then
    cache=$BONSAI_CACHE
elif ((EUID == 0)); then
    cache=/var/cache/bonsai
else
    cache=${XDG_CACHE_HOME:-$HOME/.cache}/bonsai
fi

can_install() {
    [[ ! ${BONSAI_OFFLINE:-} ]] && have apt-get && { ((EUID == 0)) || have sudo; }
}

apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/dev/null
}

update_package_lists() {
    [[ -v lists_are_fresh ]] || apt_get update
    lists_are_fresh=1
}

pg_config_says() {
    "${PG_CONFIG:-pg_config}" "$1" 2>/dev/null
}

# The major version of the PostgreSQL in use, or else of the distribution's own.
postgres_major() {
    { pg_config_says --version || apt-cache depends postgresql; } |
        grep -m 1 -oP '(^PostgreSQL |Depends: postgresql-)\K\d+'
}

# Asks for the thing itself rather than for its package, since it may have come from elsewhere.
is_installed() {
    case $1 in
    build-essential) have cc && have c++ && have make ;;
    libxxhash-dev) cc -E -include xxhash.h - </dev/null ;;
    libutf8proc-dev) cc -E -include utf8proc.h - </dev/null ;;
    libipc-run-perl) perl -MIPC::Run -e 1 ;;
    libio-pty-perl) perl -MIO::Pty -e 1 ;;
    locales-all) locale -a | grep -x de_DE.utf8 ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    postgresql-MAJOR) [[ -x $(pg_config_says --bindir)/postgres ]] ;;
    postgresql-server-dev-MAJOR) [[ -f $(pg_config_says --includedir-server)/postgres.h ]] ;;
    # Debian's pg_cron is of no use to a PostgreSQL that is not Debian's.
    postgresql-MAJOR-cron)
        [[ -f $(pg_config_says --pkglibdir)/pg_cron.so ||
            $(pg_config_says --pkglibdir) != /usr/lib/postgresql/* ]]
        ;;
    libomp-dev | libclang-rt-dev) dpkg-query -W -f '${Status}' "$1" | grep -q 'ok installed' ;;
    dpkg-dev) have dpkg-shlibdeps ;;
    rpm) have rpmbuild ;;
    *) have "$1" ;;
    esac &>/dev/null
}

# Fails if any of the packages is still missing. MAJOR in a name stands for PostgreSQL's version.
want_packages() {
    local package missing=()
    for package in "$@"; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]} > 0)) || return 0
    if ! can_install || ! update_package_lists; then
        say "missing, and cannot be installed from here: ${missing[*]//MAJOR/$(postgres_major || echo N)}"
        return 1
    fi
    missing=("${missing[@]//MAJOR/$(postgres_major)}")
    say "installing ${missing[*]}"
    apt_get install -y --no-install-recommends "${missing[@]}"
}

need_packages() {
    want_packages "$@" || die "install the missing packages, then try again"
}

# conda_create FOLDER PACKAGE...: a new environment from conda-forge, that anyone may read.
conda_create() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        die "install micromamba, mamba or conda, to download ${*:2}"
    say "installing ${*:2} into $1"
    rm -rf "$1"
    (umask 022 && "$conda" create -q -y -p "$1" --override-channels -c conda-forge "${@:2}" >&2)
}

# The version is unknown until the lists of packages have been fetched.
refuse_other_postgres() {
    local major
    major=$(postgres_major 2>/dev/null) || return 0
    ((major >= 15 && major <= 18)) ||
        die "bonsai needs PostgreSQL 15 to 18: set PG_CONFIG, or PG=18 to download one"
}

# PG=18, say, asks for that version from conda-forge.
need_postgres() {
    if [[ ${PG:-} ]]; then
        need_packages build-essential
        PG_CONFIG=$("$repo/scripts/get-postgres" "$PG")
        export PG_CONFIG
    fi
    refuse_other_postgres
    need_packages build-essential libxxhash-dev libutf8proc-dev postgresql-MAJOR postgresql-server-dev-MAJOR
    refuse_other_postgres
}

# Sets $PYTHON to one that has scripts/requirements/NAME.txt, or else fails and leaves it python3.
# A $PYTHON that the caller set is used as it is.
want_python() {
    local requirements=$repo/scripts/requirements/$1.txt home=$cache/python-$1
    [[ ! ${PYTHON:-} ]] || return 0
    export PYTHON=python3
    if ! cmp -s "$requirements" "$home/requirements.txt" || [[ ! -x $home/bin/python ]]; then
        [[ ! ${BONSAI_OFFLINE:-} ]] && want_packages python3-venv || return 1
        say "installing $(xargs <"$requirements") into $home"
        python3 -m venv "$home" &&
            "$home/bin/pip" install -q --disable-pip-version-check -r "$requirements" >&2 &&
            cp "$requirements" "$home/requirements.txt" || return 1
    fi
    PYTHON=$home/bin/python
}
