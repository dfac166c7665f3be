/* An interpreter of one's own, to be linked with libpython3.a. */
int Py_BytesMain(int count, char **arguments);

int main(int count, char **arguments)
{
	return Py_BytesMain(count, arguments);
}
