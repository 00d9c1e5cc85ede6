# SAFE
set -e
mkdir -p site/pages copy
for page in $(seq 25); do echo "$page" >"site/pages/$page.html"; done
tar czf site.tar.gz site
tar xzf site.tar.gz -C copy
rm -r site copy
