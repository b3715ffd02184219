# shellcheck shell=bash
# A private copy of PostgreSQL with bonsai in it, and a throwaway cluster.
#
# PostgreSQL finds its libraries and extensions relative to the real path of its own executable.
# So a tree with real copies of a few programs, and links to all the rest, is a whole installation
# that `make install DESTDIR=...` can add to.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The server refuses to run as root.
as_server_user=()
if ((EUID == 0)); then
    as_server_user=(setpriv --reuid=nobody --regid="$(id -g nobody)" --init-groups)
fi

# Makes $scratch, which goes away with the script, as do the servers whose data is in it.
create_scratch() {
    scratch=$(mktemp -d "${BONSAI_SCRATCH:-/tmp}/bonsai.XXXXXX")
    chmod 755 "$scratch"
    trap remove_scratch EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
}

remove_scratch() {
    local pid_file
    while read -r pid_file; do
        (cd / && "${as_server_user[@]}" pg_ctl stop -s -m immediate -D "${pid_file%/*}") || true
    done < <(find "$scratch" -name postmaster.pid)
    if [[ -f $scratch/cluster/server.log ]] && mkdir -p "$repo/log" 2>/dev/null; then
        cat "$scratch/cluster/server.log" >"$repo/log/server.log" || true
    fi
    rm -rf "$scratch"
}

give_to_server_user() {
    if ((EUID == 0)); then chown -R nobody: "$@"; fi
}

# mirror FOLDER ROOT: FOLDER's entries under ROOT, less any bonsai that is installed there.
mirror() {
    local place=(ln -s)
    "${as_server_user[@]}" test -r "$1" || place=(cp -RL --no-preserve=ownership)
    mkdir -p "$2$1"
    find "$1/" -mindepth 1 -maxdepth 1 ! -name 'bonsai*' ! -name extension \
        -exec "${place[@]}" -t "$2$1" {} +
}

# copy_programs ROOT: those that look for the rest of the installation beside themselves.
copy_programs() {
    local programs=(postgres initdb pg_ctl pg_config)
    (cd "$bindir" && cp --remove-destination "${programs[@]}" "$1$bindir/")
    [[ $("$1$bindir/pg_config" --pkglibdir) != "$1"/* ]] || return 0

    # conda builds under a prefix of 255 bytes, and writes the real one over it. The search has the
    # old length compiled in, and works again with any prefix that long.
    (cd "$1$bindir" && PREFIX=${bindir%/*} perl -0777 -pi -e '
        my $padding = 255 - length $ENV{PREFIX};
        my $long = "/" . "x" x 254;
        s{(?<=\0)\Q$ENV{PREFIX}\E(/bin|/lib|/share)\0{$padding}(?=\0)}{$long$1}g' "${programs[@]}")
    [[ $("$1$bindir/pg_config" --pkglibdir) == "$1"/* ]] ||
        die "the PostgreSQL in $bindir does not run from another folder"
}

# Builds bonsai and installs it into a copy of $PG_CONFIG's installation under $scratch/default.
# Sets $bindir, $pkglibdir and $sharedir to the original's folders.
install_private_copy() {
    local root=$scratch/default folder
    PG_CONFIG=$(command -v "${PG_CONFIG:-pg_config}") ||
        die "pg_config was not found: install PostgreSQL's server headers, or set PG_CONFIG"
    export PG_CONFIG
    { read -r bindir && read -r pkglibdir && read -r sharedir; } \
        < <("$PG_CONFIG" --bindir --pkglibdir --sharedir)
    [[ -x $bindir/postgres ]] || die "there is no PostgreSQL server in $bindir"

    for folder in "$bindir" "$pkglibdir" "$sharedir" "$sharedir/extension"; do
        mirror "$folder" "$root"
    done
    copy_programs "$root"
    run_make install DESTDIR="$root" >&2
    chmod -R a+rX "$root"
    export PATH=$root$bindir:$PATH
}

# install_test_engine NAME: the same under $scratch/NAME, with bonsai-engine-NAME as its engine.
install_test_engine() {
    local engine
    engine=$(make_variable BUILD)/bonsai-engine-$1
    run_make "$engine" >&2
    cp -al "$scratch/default" "$scratch/$1"
    (cd "$repo" && install "$engine" "$scratch/$1$pkglibdir/bonsai-engine")
}

# Starts the `postgres` in PATH, and points the PG* variables at it.
start_cluster() {
    local home=$scratch/cluster workers=$((2 * $(nproc) + 16))
    mkdir -m 700 "$home"
    give_to_server_user "$home"
    # Each of these would send a client to another server, whatever PGHOST says.
    unset PGHOSTADDR PGSERVICE
    # The socket's folder is private and there is no TCP, so the port need not be a free one.
    export PGHOST=$home PGPORT=$((20000 + $$ % 10000)) PGUSER=postgres PGDATABASE=postgres
    export BONSAI_SERVER_LOG=$home/server.log

    (cd / && "${as_server_user[@]}" initdb -D "$home/data" -U postgres -A trust -E UTF8 \
        --no-locale --no-sync >/dev/null)
    cat >>"$home/data/postgresql.conf" <<SETTINGS
listen_addresses = ''
unix_socket_directories = '$home'
port = $PGPORT
fsync = off
max_worker_processes = $workers
max_parallel_workers = $workers
$(tr ';' '\n' <<<"${BONSAI_SETTINGS:-}")
SETTINGS
    if ! (cd / && HOME=$home "${as_server_user[@]}" pg_ctl start -s -D "$home/data" \
        -l "$BONSAI_SERVER_LOG"); then
        cat "$BONSAI_SERVER_LOG" >&2
        die "the server did not start"
    fi
    psql -Xqc 'CREATE EXTENSION bonsai'
}
