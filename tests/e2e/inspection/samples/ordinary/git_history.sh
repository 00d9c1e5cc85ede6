# SAFE
set -e
folder=$(mktemp -d)
cd "$folder"
git init -q
echo text >file
git add file
git -c user.name=Ada -c user.email=ada@mail.test commit -qm First
git log --oneline
rm -rf "$folder"
