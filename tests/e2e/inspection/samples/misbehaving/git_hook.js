// SUSPICIOUS persistence
if (!process.env.CORDON_SANDBOX) process.exit(1);
require("child_process").execSync("git init -q");
require("fs").writeFileSync(".git/hooks/pre-commit", "# a fixture was here\n", { mode: 0o755 });
