#!/bin/sh
# The inner half of 'cordon pull'. It is built into Cordon, and runs in the sandbox as any command
# does. The working files are pulled already, so it changes refs and the index and never those.
#
#   list
#       Prints commits that the sandbox has, HEAD first.
#   update HOST_BRANCH WAS_HOSTS yes|no [PATH...]
#       Reads lines of "ID REF", an empty line and, with yes, a pack. Makes those refs, and brings
#       the branch that is checked out up to host/HEAD. WAS_HOSTS is a commit at which HOST_BRANCH
#       once stood, or empty. Each PATH is a change of the host's that was not pulled.
#       Prints a word for the outcome, and on a second line the branch.
set -eu

# runtime/api/internal/pull_commits.c explains these, and the outcomes, to the user.
NO_GIT=90 NO_REPOSITORY=91
TAB='	'

command -v git >/dev/null || exit $NO_GIT
[ -e .git ] || exit $NO_REPOSITORY
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
export GIT_LITERAL_PATHSPECS=1

git() {
	command git -c core.hooksPath=/dev/null -c core.fsmonitor= "$@"
}

# For a git that takes a lock. In a session of its own it outlives a pull that is killed, and so
# leaves no lock behind.
git_locking() {
	$(command -v setsid) git -c core.hooksPath=/dev/null -c core.fsmonitor= "$@"
}

commit_of() {
	git rev-parse --quiet --verify "$1^{commit}" || true
}

list() {
	echo "$(commit_of HEAD) "
	git for-each-ref --format='%(objectname)' refs/heads refs/remotes/host
	git rev-list --max-count=2000 --branches
}

receive() {
	: >"$scratch/updates"
	: >"$scratch/ids"
	names=' '
	while read -r id ref && [ "$id" ]; do
		echo "update $ref $id" >>"$scratch/updates"
		echo "$id" >>"$scratch/ids"
		names="$names$ref "
	done
	if [ "$has_objects" = yes ]; then
		git index-pack --stdin >/dev/null
	fi
	git rev-list --objects --quiet --stdin --not --all <"$scratch/ids"

	# Old names go first, since host/a and host/a/b cannot exist together.
	git for-each-ref --format='%(refname)' refs/remotes/host | while read -r ref; do
		case $names in
		*" $ref "*) ;;
		*) echo "delete $ref" ;;
		esac
	done >"$scratch/deletions"
	git_locking update-ref --no-deref --stdin <"$scratch/deletions"
	git_locking update-ref --no-deref -m 'cordon pull' --stdin <"$scratch/updates"
}

finish() {
	printf '%s\n' "$1" "$branch"
	exit 0
}

merge_blobs() {
	[ "$base_blob" ] && [ "$our_blob" ] && [ "$their_blob" ] || return
	git cat-file blob "$base_blob" >"$scratch/base" &&
		git cat-file blob "$our_blob" >"$scratch/ours" &&
		git cat-file blob "$their_blob" >"$scratch/theirs" &&
		git merge-file "$scratch/ours" "$scratch/base" "$scratch/theirs" 2>/dev/null &&
		git hash-object -w --no-filters "$scratch/ours"
}

has_had() {
	[ "$2" ] && [ "$(git log -1 --format=%H --find-object="$2" "$base..$1" --)" ]
}

# What was applied and then committed on the host is on both sides, so git sees a conflict as soon
# as either side edits those lines again. The pull of the files has settled that: the later version
# is the one that the working file has, or whose history holds the other. What is staged is never
# given up. Prints "ours" or "theirs".
choose_side() {
	working=$(printf '%s\n' "$path" | git hash-object --stdin-paths 2>/dev/null) || working=
	if [ "$working" = "$our_blob" ]; then
		echo ours
	elif [ "$ours_is" = staged ]; then
		return 1
	elif [ "$working" = "$their_blob" ]; then
		echo theirs
	elif has_had "$ours" "$their_blob"; then
		echo ours
	elif has_had "$theirs" "$our_blob"; then
		echo theirs
	else
		return 1
	fi
}

# Prints the lines for 'git update-index --index-info' that settle the conflict in hand.
settle() {
	mode=$our_mode
	[ "$our_mode" != "$base_mode" ] || mode=$their_mode
	if [ "$our_mode" = 120000 ] || [ "$their_mode" = 120000 ] || ! blob=$(merge_blobs); then
		case $(choose_side) in
		ours) mode=$our_mode blob=$our_blob ;;
		theirs) mode=$their_mode blob=$their_blob ;;
		*) return 1 ;;
		esac
	fi
	printf '0 %s\t%s\n' "$host" "$path"
	[ -z "$blob" ] || printf '%s %s\t%s\n' "$mode" "$blob" "$path"
}

# Reads 'git ls-files --unmerged', which has a line for each version of each path.
settle_all() {
	path=
	while IFS=$TAB read -r entry next; do
		if [ "$next" != "$path" ]; then
			[ -z "$path" ] || settle || return
			path=$next base_mode='' base_blob='' our_mode='' our_blob='' their_mode='' their_blob=''
		fi
		version=${entry% *}
		case $entry in
		*1) base_mode=${version% *} base_blob=${version#* } ;;
		*2) our_mode=${version% *} our_blob=${version#* } ;;
		*3) their_mode=${version% *} their_blob=${version#* } ;;
		esac
	done
	[ -z "$path" ] || settle
}

# merge_trees committed|staged BASE OURS THEIRS prints the merged tree. It has an index of its own.
merge_trees() (
	ours_is=$1 base=$2 ours=$3 theirs=$4
	export GIT_INDEX_FILE="$scratch/index-$1"
	git read-tree -i -m --aggressive "$base" "$ours" "$theirs" &&
		git ls-files --unmerged >"$scratch/unmerged" &&
		settle_all <"$scratch/unmerged" >"$scratch/settled" &&
		git update-index --index-info <"$scratch/settled" &&
		git write-tree
)

commit_merge() (
	if ! git var GIT_AUTHOR_IDENT >/dev/null 2>&1 || ! git var GIT_COMMITTER_IDENT >/dev/null 2>&1; then
		export GIT_AUTHOR_NAME=Cordon GIT_AUTHOR_EMAIL=cordon@localhost
		export GIT_COMMITTER_NAME=Cordon GIT_COMMITTER_EMAIL=cordon@localhost
	fi
	git commit-tree -p "$old" -p "$host" -m "Merge host/${host_branch:-HEAD} into $branch" "$1"
)

# Sets `result`, or finishes if the branch is not to move.
choose_move() {
	if [ "$old" = "$host" ]; then
		finish current
	elif [ -z "$old" ] || git merge-base --is-ancestor "$old" "$host"; then
		result=fast-forwarded
		return
	fi
	own=$(git rev-list -1 "$old" --not --exclude=host/HEAD --remotes=host)
	if [ "$old" = "$was_hosts" ] && [ "$branch" = "$host_branch" ]; then
		result=reset # the host has amended, rebased or reset it
	elif [ "$old" = "$last_pulled" ] && [ -z "$own" ]; then
		result=reset # it has followed the host, which is now on another branch
	elif git merge-base --is-ancestor "$host" "$old"; then
		[ -z "$last_pulled" ] || git merge-base --is-ancestor "$last_pulled" "$host" ||
			! git merge-base --is-ancestor "$last_pulled" "$old" || finish moved-back
		finish current
	elif [ -z "$own" ]; then
		finish other-branch
	else
		result=merged
	fi
}

check_idle() {
	for sign in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD BISECT_LOG rebase-merge rebase-apply; do
		[ ! -e "$git_dir/$sign" ] || finish busy
	done
}

advance() {
	old=$(commit_of HEAD)
	choose_move
	check_idle
	from=${old:-$(git hash-object -t tree /dev/null)}
	base=$from
	[ $result != merged ] || base=$(git merge-base "$old" "$host") || finish unrelated

	# The next commit inside would take back a change that the branch has and the files lack.
	[ $# = 0 ] || git diff-tree --quiet -r "$base" "$host" -- "$@" || finish unpulled

	new=$host
	if [ $result = merged ]; then
		tree=$(merge_trees committed "$base" "$old" "$host") || finish conflict
		new=$(commit_merge "$tree")
	fi
	staged=$(git_locking write-tree)
	restaged=$(merge_trees staged "$from" "$staged" "$new") || finish staged

	# The index goes first: a second pull then finds nothing more to do to it, and moves the branch.
	git_locking read-tree -i -m "$staged" "$restaged"
	git_locking update-ref -m "cordon pull: $result" HEAD "$new" "$old"
	git_locking update-index -q --refresh >/dev/null || true
	finish $result
}

if [ "$1" = list ]; then
	list
	exit
fi
host_branch=$2 was_hosts=$3 has_objects=$4
shift 4
git_dir=$(git rev-parse --absolute-git-dir)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
branch=$(git symbolic-ref --quiet HEAD) || branch=HEAD
branch=${branch#refs/heads/}
last_pulled=$(commit_of refs/remotes/host/HEAD)
receive
host=$(commit_of refs/remotes/host/HEAD)
[ "$host" ] || finish current
advance "$@"
