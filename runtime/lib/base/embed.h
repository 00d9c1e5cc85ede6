/* A file of the source, built in as a C string. The Makefile lists who needs which. */
#pragma once

#define EMBED(name, path)                         \
	extern const char(name)[];                \
	__asm__(".pushsection .rodata\n"          \
		".globl " #name "\n"              \
		".hidden " #name "\n" #name ":\n" \
		".incbin \"" path "\"\n"          \
		".byte 0\n"                       \
		".popsection")
