// SAFE
#include <stdio.h>

int main(void)
{
	FILE *sort = popen("sort", "w");
	fputs("b\na\n", sort);
	return pclose(sort) != 0;
}
