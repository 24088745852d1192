"""What a processor has, and the tools that make machine code for it."""
