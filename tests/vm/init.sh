#!/busybox sh
# shellcheck shell=dash
# The guest's first process. It runs twice: in the initramfs, then in the lane's root. If anything
# fails it exits, the kernel panics, and run.py shows the console.
set -eu

USER_ID=54321 # USER in tests/isolated.py

share() {
	mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 "$1" "$2"
}

switch_to_lane_root() {
	/busybox mkdir -p /bin /lane
	/busybox --install -s /bin
	for module in /modules/*; do insmod "$module"; done
	share root /lane
	share source /lane/source
	share build /lane/build
	mount -t tmpfs -o nosuid,nodev,mode=755 tmpfs /lane/run
	cp /init /busybox /arguments /lane/run

	mount -t proc -o nosuid,nodev,noexec proc /lane/proc
	mount -t sysfs -o nosuid,nodev,noexec sysfs /lane/sys
	mount -t cgroup2 -o nosuid,nodev,noexec,nsdelegate,memory_recursiveprot cgroup2 /lane/sys/fs/cgroup
	mount -t devtmpfs -o nosuid devtmpfs /lane/dev
	mkdir /lane/dev/pts /lane/dev/shm
	mount -t devpts -o nosuid,noexec,gid=5,mode=620 devpts /lane/dev/pts
	mount -t tmpfs -o nosuid,nodev tmpfs /lane/dev/shm
	mount -t tmpfs -o nosuid,nodev tmpfs /lane/tmp
	mount -t ext4 /lane/dev/vda /lane/var/tmp
	chmod 1777 /lane/var/tmp
	ln -s /proc/self/fd /lane/dev/fd
	ln -s fd/0 /lane/dev/stdin
	ln -s fd/1 /lane/dev/stdout
	ln -s fd/2 /lane/dev/stderr

	# Not chroot, from which no user namespace can be created.
	exec switch_root /lane /bin/sh /run/init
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
	cd /source || exit 125
	uname -srm
	CORDON_TEST_CGROUP=1 exec /usr/bin/python3 "$@"
)

export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin LANG=C.UTF-8
[ "$0" != /init ] || switch_to_lane_root

eval "set -- $(cat /run/arguments)"
/run/busybox hostname localhost
echo 1 >/proc/sys/kernel/yama/ptrace_scope
ulimit -H -n 524288 # as systemd sets it
delegate_cgroup
status=0
run_tests "$@" </dev/null >"$(port 1)" 2>&1 || status=$?
echo $status >"$(port 2)"
/run/busybox poweroff -f
