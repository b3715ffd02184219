# The command-line client. It is included after PGXS, and left out where libpq's header is absent.

CLIENT = $(BUILD)/bonsai
CLIENT_SOURCES = $(call sources,client/*.c)

ifneq ($(wildcard $(includedir)/libpq-fe.h),)
all: $(CLIENT)
install: install-client
else
all: no-client
endif
uninstall: uninstall-client

$(CLIENT): $(CLIENT_SOURCES) $(call sources,client/*.h) bonsai.control $(BUILD)/extension/command
	$(CC) $(CFLAGS) $(GIVEN_CPPFLAGS) -D_GNU_SOURCE -DBONSAI_VERSION='"$(EXTVERSION)"' \
		-I$(includedir) $(filter %.c,$^) -L$(libdir) $(LDFLAGS) $(filter -pie,$(GIVEN_LDFLAGS)) \
		$(LDFLAGS_EX) -lpq -lm -o $@

install-client: $(CLIENT)
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	$(INSTALL_PROGRAM) $(CLIENT) '$(DESTDIR)$(bindir)/bonsai'

uninstall-client:
	rm -f '$(DESTDIR)$(bindir)/bonsai'

no-client:
	@echo 'The client is not built, since $(includedir)/libpq-fe.h is missing.' >&2

.PHONY: install-client uninstall-client no-client
