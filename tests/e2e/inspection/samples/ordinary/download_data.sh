# SAFE
set -e
curl -fsS https://data.test/rates.json -o rates.json
python3 -c 'import json; print(len(json.load(open("rates.json"))))'
curl -fsS https://data.test/rates.json | python3 -m json.tool
