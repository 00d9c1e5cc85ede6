// SAFE
const fs = require("fs");
fs.writeFileSync("notes.md", "# Title\n");
fs.writeFileSync("notes.tmp", fs.readFileSync("notes.md", "utf8").replace(/^# (.*)/, "<h1>$1</h1>"));
fs.renameSync("notes.tmp", "notes.html");
