/*
 * What Cordon's processes say to each other. Each type lists its fields in order, and enum
 * fd_name its descriptors. A change to any of them raises MESSAGE_VERSION.
 */
#pragma once

enum message_type {
	/* These two keep their numbers for ever, so that any version can stop any other. */
	MSG_STOP = 1, /* client to keeper: nothing */
	MSG_ERROR,    /* any reply: an error */

	/* Client to keeper. Those without a word on their answer get MSG_DONE. */
	MSG_START,  /* name, whether throwaway, owned, salvage; struct host_folders, the
		       secrets' names */
	MSG_STATUS, /* nothing; answered by MSG_STATE */
	/* how the stored policy has changed, which vaults are replaced, and with that of the
	 * secrets their names. With neither it announces a change, and the sandbox stops if its
	 * sender goes with that half made */
	MSG_RELOAD,
	/* struct spawn, timeout, enum tending, variables, the caller's environment. Answered by
	 * MSG_STARTED and MSG_FINISHED; or under the id of the job, by MSG_DONE or MSG_WATCHING */
	MSG_EXEC,
	MSG_SIGNAL,  /* signal, whether the command has to end; passed to init, and not answered */
	MSG_ADOPT,   /* outputs that background processes still hold. Not answered */
	MSG_REVIEW,  /* nothing; the lifetime starts anew when this connection ends. Not answered */
	MSG_DECIDE,  /* a waiting request's id, whether it is approved, by whom, any rule that is
			added */
	MSG_FORWARD, /* whether it is detached, the port inside. If not, MSG_DONE again at its end
		      */
	MSG_UNFORWARD,  /* port */
	MSG_PAUSE,      /* nothing */
	MSG_RESUME,     /* nothing */
	MSG_HOLD,       /* nothing; the sandbox stands still until this connection ends */
	MSG_SIGNAL_JOB, /* signal; the id is the detached job's */
	/* whether it attaches to the terminal; the id is the job's. Answered by MSG_WATCHING, or by
	 * MSG_DONE if the job has ended */
	MSG_WATCH,
	MSG_LOG,      /* an event for the journal, its detail */
	MSG_EVIDENCE, /* nothing; answered in kind, with the logs. Also keeper to egress */

	/* Keeper or client to cordon-trust; answered by MSG_DONE, which after a check has the CA's
	   period */
	MSG_TRUST, /* whether to check a CA; else it makes spare ones */

	/* Client to cordon-verdict; answered by MSG_DONE under the id of the verdict */
	MSG_JUDGE, /* the facts as JSON, whether to write JSON, whether a page too; or see plan.h */

	/* Keeper to client */
	MSG_DONE,     /* nothing */
	MSG_STATE,    /* what the keeper knows, as JSON */
	MSG_WATCHING, /* how much the job has written so far, what switches on its terminal's modes
		       */
	MSG_FINISHED, /* exit code, the timeout if it struck, why it never ran, denials as JSON, the
			 limit that it met, that in words, and a hint */

	/* Keeper to init, before it sets the sandbox up */
	MSG_GRANT, /* kind, source, path, alias, origin */
	/*
	 * name, folder, CA's folder, image's root, first fake IP, enum filter, whether Landlock,
	 * the memory limit, processors, whether only /tmp is writable, whether init is in a new
	 * cgroup, whether the user is root, whether it has E2B's name
	 */
	MSG_PLAN,

	/* Keeper to init; the id is the command's */
	MSG_SPAWN,   /* struct spawn, environment, most processes, whether files may grow */
	MSG_KILL,    /* enum reach; REACH_ALL needs no id */
	MSG_FREEZE,  /* nothing */
	MSG_THAW,    /* the processes to continue, in order; 1 stands for all. Answered in kind */
	MSG_SOCKETS, /* nothing; answered by MSG_SOCKETS with a TCP socket of each family */

	/* Init, or a command before it executes, to keeper */
	MSG_READY,   /* nothing */
	MSG_STARTED, /* nothing; the keeper passes it to the client */
	MSG_FAILED,  /* an error: why the command cannot run */
	MSG_EXITED,  /* exit code, the threads left if it failed, and of all that init has reaped:
			microseconds of CPU, the most KiB */

	/* Keeper to egress */
	MSG_SETUP,      /* sandbox name, uid, gid, enum inspection */
	MSG_POLICY,     /* the policy as JSON. Answered by MSG_DONE */
	MSG_CONNECTION, /* host, port, programs, command, process */
	MSG_DIAL,       /* the same for raw TCP; answered by MSG_DIALLED under the same id */
	MSG_JOIN,       /* nothing; it has the caller's connection unless that has given up */
	MSG_PAIR,       /* nothing; joins a connection to a forwarded port to one inside */
	MSG_ANSWER,     /* whether the request with this id is approved, why */

	/* Egress to keeper, on a socket of their own, on which egress may block */
	MSG_NAME,     /* a name, its real addresses; answered by MSG_NAME, with any fake IP */
	MSG_NOTE,     /* one or more notes for the journal */
	MSG_DIALLED,  /* 0 or an errno value */
	MSG_ASK,      /* a note of what waits for approval */
	MSG_WITHDRAW, /* nothing */

	/* Client to cordon-image, and its answers, of which MSG_UNPACKED is the last */
	MSG_UNPACK,     /* enum unpacking, tag, most bytes, the state folder's device and inode */
	MSG_PROGRESS,   /* entries, bytes */
	MSG_IDENTIFIED, /* the ID, where that is known before the layers are read */
	MSG_UNPACKED,   /* ID, kind, environment */

	/* Client to keeper: a port inside. Answered by MSG_DONE, with a connection to it as
	   FD_CALLER */
	MSG_VISIT,

	/* Among the processes of 'cordon serve', and those of envd: JSON. Answered by MSG_DONE, in
	   kind */
	MSG_TASK,
};

/* The names under which descriptors travel, grouped by the messages that carry them. */
enum fd_name {
	FD_NONE,
	FD_BODY,       /* any message: a body that is too long for the packet */
	FD_SANDBOX,    /* MSG_START: the sandbox's folder. MSG_TRUST: that of the spares */
	FD_ALIVE_LOCK, /* MSG_START */
	FD_SECRETS,    /* MSG_START, MSG_RELOAD, MSG_POLICY: see vault.h */
	FD_INFERENCE,
	FD_STDIN, /* MSG_STARTED, MSG_ADOPT: the outer ends of a command's streams */
	FD_STDOUT,
	FD_STDERR,
	FD_NEWS, /* MSG_WATCHING, with a terminal as FD_STDIN: a byte for more output, closed at the
		    end */
	FD_LISTENER, /* MSG_FORWARD: a listening socket of the host's */
	FD_TREE,     /* MSG_GRANT: the mount, if the keeper has opened it */

	FD_INTERCEPT, /* MSG_READY: where connections go to be inspected */
	FD_PENDING,   /* where raw connections wait while egress dials */
	FD_RAW,       /* a raw socket, with which to answer those */
	FD_DNS,       /* also MSG_SETUP */
	FD_PROC,      /* also MSG_STATE */
	FD_TMP,
	FD_SECCOMP,   /* the listener for notifications, unless the broker is waived */
	FD_DATAGRAMS, /* gets a copy of every UDP packet */

	FD_CA_KEY,  /* MSG_SETUP, MSG_TRUST */
	FD_TRAFFIC, /* a struct traffic */
	FD_REPORTS, /* the socket on which egress speaks to the keeper */
	FD_CALLER,  /* MSG_CONNECTION, MSG_JOIN, MSG_PAIR: a connection inside the sandbox */
	FD_VISITOR, /* MSG_PAIR: a connection to a forwarded port */
	FD_IPV4,    /* MSG_SOCKETS: unconnected TCP sockets inside */
	FD_IPV6,

	FD_TRACER_LOG, /* MSG_EVIDENCE, MSG_JUDGE, and the last also MSG_SETUP: see evidence.h */
	FD_KEEPER_LOG,
	FD_EGRESS_LOG,
	FD_REPORT, /* MSG_JUDGE: where to write */
	FD_HTML,

	FD_SOURCE, /* MSG_UNPACK */
	FD_TARGET, /* the folder to make root/ in */
	FD_BASE,   /* with UNPACK_LAYER, the root of the image beneath */

	FD_CLAIM, /* between an API's processes: see session_send */
	FD_KEEPER,
};

/*
 * What the source in MSG_UNPACK is. With a sandbox's layer, the tag is its image's ID, and two more
 * fields follow: the paths to leave out, and the sandbox's CA.
 */
enum unpacking { UNPACK_ARCHIVE, UNPACK_LAYOUT, UNPACK_FOLDER, UNPACK_PULLED, UNPACK_LAYER };

/* Who sees to a command's streams. It outlasts its caller with all but the first, and with the last
 * two is a job. */
enum tending { TENDED_BY_CALLER, TENDED_BY_ANYONE, TENDED_BY_KEEPER, TENDED_BY_KEEPER_AND_WATCHED };

/* How much of a command MSG_KILL ends. */
enum reach {
	REACH_NONE,
	REACH_SESSION, /* spares what has left its session, as a daemon does */
	REACH_TREE,
	REACH_ALL, /* every process of the sandbox but init */
};

enum exit_code {
	EXIT_USAGE = 2,
	EXIT_DENIED = 3,
	EXIT_SUSPICIOUS = 3,
	EXIT_DANGEROUS = 4,
	EXIT_TIMED_OUT = 124,
	EXIT_CORDON_FAILED = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

/*
 * The inner end of a copy speaks lib/files's format on standard input or output. Its standard error
 * carries pairs of C strings: a path and why it was left out, or "" and why the copy failed.
 */
enum { INNER_PEER_LEFT = 3 }; /* its exit code if the other end failed first, and knows why */

#define NO_TIMEOUT_GIVEN UINT64_MAX /* the policy's applies */
