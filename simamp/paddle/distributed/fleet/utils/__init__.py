"""All borrowed. It is here so that model files can import it without Paddle's source."""
