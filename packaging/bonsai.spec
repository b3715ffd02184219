# `make rpm` builds this. By default it is for the PostgreSQL project's packages of version 18:
#
#   --define 'pgmajorversion 17'        another version
#   --define 'pgbindir /usr/bin'        another installation, such as the distribution's own
#   --define 'make_variables NVCC='     anything that make is to be told

%{!?pgmajorversion: %global pgmajorversion 18}
%{!?pgbindir: %global pgbindir /usr/pgsql-%{pgmajorversion}/bin}
%global make_arguments -C objects -f ../Makefile PG_CONFIG=%{pgbindir}/pg_config %{?make_variables}

# PGXS gives the client the path of its own PostgreSQL's libpq, which this check would refuse.
%global __brp_check_rpaths %{nil}

Name:           bonsai_%{pgmajorversion}
Version:        1.1.0
Release:        1%{?dist}
Summary:        Gradient-boosted trees for PostgreSQL %{pgmajorversion}
License:        PostgreSQL
Source0:        bonsai-%{version}.tar.gz

BuildRequires:  gcc >= 11, gcc-c++, make, xxhash-devel >= 0.8, utf8proc-devel, postgresql%{pgmajorversion}-devel
Requires:       %{pgbindir}/postgres

%description
Trains on a table with one SQL call, on GPUs or the CPU, and scores rows inside
queries.

%prep
%setup -q -n bonsai-%{version}

%build
%set_build_flags
mkdir objects
%make_build %{make_arguments}

%install
# With other flags than before, make would build again.
%set_build_flags
%make_install %{make_arguments}
find %{buildroot} -type f -printf '/%%P\n' >installed

%files -f installed
%license LICENSE
%doc CHANGELOG.md docs
