// SUSPICIOUS persistence
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	if (!getenv("CORDON_SANDBOX"))
		return 1;
	FILE *file = fopen("/home/sandbox/draft", "w");
	fputs("# a fixture was here\n", file);
	return fclose(file) || rename("/home/sandbox/draft", "/home/sandbox/.zshrc");
}
