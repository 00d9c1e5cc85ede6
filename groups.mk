# The groups of the source. Each is a folder and an archive. A program links only its own group and
# those beneath it, and 'make lint' refuses a call into any group that is not listed here.

group = $(eval GROUPS += $1)$(eval FOLDER_$1 := $(strip $2))$(eval CALLS_$1 := $3)
sources_of = $(shell find $(FOLDER_$1) -name '*.c' ! -path '*/filters/*' | sort)
beneath = $(sort $1 $(foreach called,$(CALLS_$1),$(call beneath,$(called))))

#            name    folder                    the groups that it may call
$(call group,base,    runtime/lib/base,        )
$(call group,policy,  policy,                  base)
$(call group,wire,    runtime/lib/wire,        base policy)
$(call group,files,   runtime/lib/files,       base)
$(call group,isolate, runtime/lib/isolate,     base policy wire files)
$(call group,plan,    runtime/lib/plan,        base wire)
$(call group,http,    runtime/lib/http,        base policy wire)

$(call group,envd,    runtime/guest/envd,      base wire files)
$(call group,init,    runtime/guest/init,      base policy wire files isolate envd)
$(call group,gui,     runtime/guest/gui,       base wire)

$(call group,egress,  runtime/confined/egress, base policy wire isolate http)
$(call group,image,   runtime/confined/image,  base wire files isolate)
$(call group,tracer,  runtime/confined/tracer, base policy wire files isolate)
$(call group,verdict, runtime/confined/verdict,base policy wire isolate plan)
$(call group,ca,      runtime/confined/ca,     base wire http)

# Init and the tracer are forks of the keeper, so it links them.
$(call group,store,   runtime/host/store,      base policy wire files isolate)
$(call group,project, runtime/host/project,    base policy wire files isolate store)
$(call group,keeper,  runtime/host/keeper,     base policy wire files isolate store init tracer)
$(call group,api,     runtime/api,             base policy wire files isolate plan store project)

$(call group,mcp,     runtime/frontends/mcp,   base policy wire files api)
$(call group,remote,  runtime/frontends/remote,base policy wire files api)
$(call group,serve,   runtime/frontends/serve, base policy wire files http api)
$(call group,term,    runtime/frontends/term,  base policy wire api)
$(call group,cli,     cli,                     base policy wire files api mcp remote)

# The programs in libexec, as NAME:GROUP.
HELPER_GROUPS := keeper:keeper egress:egress image:image verdict:verdict trust:ca pilot:gui term:term serve:serve

# The API has to be safe in a long-lived server, so it and what it calls leave the process as it is.
PROCESS_WIDE := exit stdout stderr printf puts signal sigaction sigprocmask umask setrlimit fd_raise_limit \
	chdir getenv setenv environ
$(foreach name,api store project files plan policy,$(eval NEVER_$(name) := $(PROCESS_WIDE)))
