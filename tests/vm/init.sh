#!/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs twice: in the initramfs, then in the host's root. If anything
# fails it exits, the kernel panics, and run.py shows the console.
set -eu

USER_ID=54321 # USER in tests/isolated.py

switch_to_host_root() {
	/busybox mkdir -p /bin /host
	/busybox --install -s /bin
	for module in /modules/*; do insmod "$module"; done
	mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host

	# The checkout and the build may be beneath any of the folders that are about to be covered.
	mkdir /staging
	mount -t tmpfs -o nosuid,nodev,mode=755 tmpfs /staging
	mkdir -p /staging/vm/source /staging/vm/build
	mount --bind "/host$1" /staging/vm/source
	mount --bind "/host$2" /staging/vm/build
	shift 2
	cp /init /busybox /staging/vm
	mount --move /staging /host/run

	mount -t proc -o nosuid,nodev,noexec proc /host/proc
	mount -t sysfs -o nosuid,nodev,noexec sysfs /host/sys
	mount -t cgroup2 -o nosuid,nodev,noexec,nsdelegate,memory_recursiveprot cgroup2 /host/sys/fs/cgroup
	mount -t devtmpfs -o nosuid devtmpfs /host/dev
	mkdir /host/dev/pts /host/dev/shm
	mount -t devpts -o nosuid,noexec,gid=5,mode=620 devpts /host/dev/pts
	mount -t tmpfs -o nosuid,nodev tmpfs /host/dev/shm
	mount -t tmpfs -o nosuid,nodev tmpfs /host/tmp
	mount -t ext4 /host/dev/vda /host/var/tmp
	chmod 1777 /host/var/tmp
	ln -s /proc/self/fd /host/dev/fd
	ln -s fd/0 /host/dev/stdin
	ln -s fd/1 /host/dev/stdout
	ln -s fd/2 /host/dev/stderr

	# Not chroot, from which no user namespace can be created.
	exec switch_root /host /bin/sh /run/vm/init "$@"
}

# As systemd does for user@.service, whose manager then makes the leaves as the user.
delegate_cgroup() {
	cd /sys/fs/cgroup
	mkdir -p user/session
	for parent in . user; do echo +memory +pids +cpu >$parent/cgroup.subtree_control; done
	chown $USER_ID:$USER_ID user user/cgroup.procs user/cgroup.subtree_control user/cgroup.threads
	chown -R $USER_ID:$USER_ID user/session
}

# The ports appear a moment after their driver.
port() {
	until ls /dev/vport*p"$1" 2>/dev/null; do sleep 0.1; done
}

# PID 1 stays outside the delegated subtree.
run_tests() (
	echo 0 >/sys/fs/cgroup/user/session/cgroup.procs || exit 125
	cd /run/vm/source || exit 125
	CORDON_TEST_CGROUP=1 exec /usr/bin/python3 tests/isolated.py /run/vm/build -m pytest "$@"
)

export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin LANG=C.UTF-8
if [ "$0" = /init ]; then
	eval "set -- $(/busybox cat /arguments)" # the checkout, the build, then pytest's
	switch_to_host_root "$@"
fi

/run/vm/busybox hostname localhost
echo 1 >/proc/sys/kernel/yama/ptrace_scope
ulimit -H -n 524288 # as systemd sets it
delegate_cgroup
status=0
run_tests "$@" </dev/null >"$(port 1)" 2>&1 || status=$?
echo $status >"$(port 2)"
/run/vm/busybox poweroff -f
