# SAFE
import json
import subprocess
import sys
import urllib.request

with urllib.request.urlopen("https://weather.test/v1/forecast?city=Oslo") as reply:
    forecast = json.load(reply)
with open("forecast.json", "w") as saved:
    json.dump(forecast, saved)
subprocess.run([sys.executable, "-m", "json.tool", "forecast.json"], check=True)
