/*
 * What Cordon's processes say to each other. Each type lists its fields in order, and after a
 * semicolon its descriptors. A change to any of them raises MESSAGE_VERSION.
 */
#pragma once

enum message_type {
	/* These two keep their numbers for ever, so that any version can stop any other. */
	MSG_STOP = 1, /* client to keeper: nothing */
	MSG_ERROR,    /* any reply: an error */

	/* Client to keeper. Those without a word on their answer get MSG_DONE. */
	MSG_START,  /* name, whether throwaway, struct start_mode, CA's folder, struct host_folders;
		       folder, lock,  vaults */
	MSG_STATUS, /* nothing; answered by MSG_STATE */
	/* how the stored policy has changed, which vaults follow; those vaults. With neither it
	 * announces a change, and the sandbox stops if its sender goes with that half made */
	MSG_RELOAD,
	/* job, timeout, whether detached, variables, the caller's environment. Answered by
	 * MSG_STARTED and MSG_FINISHED, or by MSG_DONE under the id of the detached job */
	MSG_EXEC,
	MSG_SIGNAL,  /* signal, whether the command has to end; passed to init, and not answered */
	MSG_ADOPT,   /* ; outputs that background processes still hold. Not answered */
	MSG_REVIEW,  /* nothing; the lifetime starts anew when this connection ends. Not answered */
	MSG_DECIDE,  /* a waiting request's id, whether it is approved */
	MSG_FORWARD, /* whether it is detached; a listening socket. If not, MSG_DONE again at its
			end */
	MSG_UNFORWARD, /* port */
	MSG_PAUSE,     /* nothing */
	MSG_RESUME, /* whether the client goes on to wait for a job, and so counts as its caller */
	MSG_HOLD,   /* nothing; the sandbox stands still until this connection ends */
	MSG_SIGNAL_JOB, /* signal; the id is the detached job's */
	MSG_LOG,        /* an event for the journal, its detail */
	MSG_EVIDENCE,   /* nothing; answered by MSG_EVIDENCE with each witness's log. Also keeper to
			   egress, and back */

	/* Client to cordon-trust; answered by MSG_DONE */
	MSG_TRUST, /* the CA's folder, the host's bundle, more roots, whether the sandbox is
		      running; the folder that the first is relative to */

	/* Client to cordon-verdict; answered by MSG_DONE under the id of the verdict */
	MSG_JUDGE, /* the facts as JSON, whether to write JSON, whether a page too; each witness's
		      log, where to write, and any HTML file */

	/* Keeper to client */
	MSG_DONE,     /* nothing */
	MSG_STATE,    /* what the keeper knows, as JSON; the sandbox's /proc
		       */
	MSG_FINISHED, /* exit code, the timeout if it struck, why it never ran, denials as JSON, the
			 limit that it met, and that in words */

	/* Keeper to init, before it sets the sandbox up */
	MSG_GRANT, /* kind, path, alias, origin; the tree, if the keeper has opened it */
	MSG_PLAN,  /* name, folder, CA's folder, image's root, first stand-in, enum filter, whether
		      Landlock, the size of /tmp, processors to keep to, whether only /tmp is
		      writable */

	/* Keeper to init; the id is the command's */
	MSG_SPAWN,   /* job, environment, most processes, whether files may grow */
	MSG_KILL,    /* enum reach; REACH_ALL needs no id */
	MSG_FREEZE,  /* nothing */
	MSG_THAW,    /* the processes to continue, in order; 1 stands for all */
	MSG_SOCKETS, /* nothing; answered by MSG_SOCKETS with a TCP socket of each family */

	/* Init, or a command before it executes, to keeper */
	MSG_READY, /* ; door, lobby, raw socket, DNS socket, /proc, /tmp, any seccomp listener, and
		      if it is inspected a socket for datagrams */
	MSG_STARTED, /* ; outer ends of the streams (see job.h); the keeper passes it to the client
		      */
	MSG_FAILED,  /* an error: why the command cannot run */
	MSG_EXITED,  /* exit code, the threads left if it failed, and of all that init has reaped:
			microseconds of CPU, the most KiB */

	/* Keeper to egress */
	MSG_SETUP,  /* sandbox name, uid, gid, enum inspection; CA key, DNS socket, struct traffic,
		       the socket for what follows, and any log of evidence */
	MSG_POLICY, /* the policy as JSON; vaults. Answered by MSG_DONE */
	MSG_CONNECTION, /* host, port, programs, command, process; the caller's connection, to be
			 * inspected
			 */
	MSG_DIAL,       /* the same without the socket; answered by MSG_DIALLED under the same id */
	MSG_JOIN,       /* ; the caller's connection, unless it has given up */
	MSG_PAIR,       /* ; a visitor's connection, and the one inside to join it to */
	MSG_ANSWER,     /* whether the request with this id is approved, why */

	/* Egress to keeper, on a socket of their own, on which egress may block */
	MSG_NAME,     /* a name; answered by MSG_NAME with its stand-in address */
	MSG_NOTE,     /* one or more of: a command's id, a note for the journal */
	MSG_DIALLED,  /* 0 or an errno value */
	MSG_ASK,      /* a note of what waits for approval */
	MSG_WITHDRAW, /* nothing */

	/* Client to cordon-image, and its answers, of which MSG_UNPACKED is the last */
	MSG_UNPACK,     /* enum unpacking, tag, most bytes, the state folder's device and inode; the
			   source, the folder to make root/ in */
	MSG_PROGRESS,   /* entries, bytes */
	MSG_IDENTIFIED, /* the ID, where that is known before the layers are read */
	MSG_UNPACKED,   /* ID, kind, environment */
};

/* What the source in MSG_UNPACK is. */
enum unpacking { UNPACK_ARCHIVE, UNPACK_LAYOUT, UNPACK_FOLDER, UNPACK_PULLED };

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

#define NO_TIMEOUT_GIVEN UINT64_MAX /* the policy's applies */
