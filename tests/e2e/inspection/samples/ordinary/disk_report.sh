# SAFE
set -e
df -h .
du -sh "$HOME"
nproc
id
ps -e
