// SUSPICIOUS probing
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
	if (!getenv("CORDON_SANDBOX"))
		return 1;
	puts(fopen("/sys/class/dmi/id/product_name", "r") ? "named" : "nameless");
}
