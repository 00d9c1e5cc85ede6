// SAFE
#include <stdio.h>

int main(int argc, char **argv)
{
	FILE *in = fopen(argv[0], "r"), *out = fopen("sum.txt", "w");
	unsigned sum = 0;
	for (int byte; (byte = getc(in)) != EOF;)
		sum = sum * 31 + byte;
	return fprintf(out, "%x\n", sum) < 0;
}
