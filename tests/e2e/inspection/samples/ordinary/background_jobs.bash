# SAFE
set -e
for word in one two three; do echo "$word" | tr a-z A-Z >"$word.txt" & done
wait
diff <(cat one.txt) <(echo ONE)
bash -lc 'echo "$PATH"'
